"""What the fit, the volume and NML share: a model's blocks, region, symmetries and fitter."""

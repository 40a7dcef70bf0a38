"""The likelihood with latent variables integrated out, group by group."""

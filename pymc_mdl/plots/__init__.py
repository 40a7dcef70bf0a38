"""Pictures of the results, drawn with arviz-plots."""

from pymc_mdl.plots.curve import plot_curve

__all__ = ["plot_curve"]

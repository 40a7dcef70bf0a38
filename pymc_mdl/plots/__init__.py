"""Pictures of the results, drawn with arviz-plots."""

from pymc_mdl.plots.comparison import plot_compare
from pymc_mdl.plots.curve import plot_curve
from pymc_mdl.plots.jeffreys import plot_jeffreys
from pymc_mdl.plots.recovery import plot_recovery

__all__ = ["plot_compare", "plot_curve", "plot_jeffreys", "plot_recovery"]

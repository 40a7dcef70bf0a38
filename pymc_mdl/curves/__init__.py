"""Fit against model size (Cadez & Smyth 2000)."""

from pymc_mdl.curves.autoregression import lags
from pymc_mdl.curves.concavity import Concavity
from pymc_mdl.curves.curve import Curve
from pymc_mdl.curves.gaussian import GaussianMixtureFit, gaussian_mixture
from pymc_mdl.curves.markov import MarkovMixtureFit, markov_mixture
from pymc_mdl.curves.scanning import ScanFit, scan
from pymc_mdl.curves.subsets import SubsetFit, best_subset

__all__ = [
    "Concavity",
    "Curve",
    "GaussianMixtureFit",
    "MarkovMixtureFit",
    "ScanFit",
    "SubsetFit",
    "best_subset",
    "gaussian_mixture",
    "lags",
    "markov_mixture",
    "scan",
]

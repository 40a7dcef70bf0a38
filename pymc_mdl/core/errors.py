"""One error for each cause. Every message names the cause and the remedy."""


class MDLError(Exception):
    """Base of every error that the library raises."""


class MDLWarning(UserWarning):
    """Base of every warning that the library gives."""


class UnsoundEstimateWarning(MDLWarning):
    """A value was computed, but a diagnostic says that it should not be relied on."""


class ArgumentError(MDLError, ValueError):
    """An argument has a wrong type or value."""


class DataError(MDLError, ValueError):
    """The data cannot be used as given."""


class DifferentDataError(DataError):
    """The models do not describe the same observations."""


class HiddenDataError(DataError):
    """A constant in the graph repeats the observations, so other data cannot be swapped in."""


class TraceMismatchError(MDLError, ValueError):
    """A trace does not belong to the model and its present data."""


class NoLikelihoodError(MDLError):
    """The model has no observed variable, or none of the kind that the quantity needs."""


class AmbiguousPotentialError(MDLError):
    """A Potential could be part of the prior or of the likelihood."""


class ImproperPriorError(MDLError):
    """A prior cannot be normalised."""


class UnsupportedModelError(MDLError):
    """The model uses something for which the library has no method."""


class NotRegularError(MDLError):
    """The quantity is not defined for this kind of model."""


class NoPointFitError(NotRegularError):
    """A maximum likelihood fit would mislead: random effects, jumps or an unbounded likelihood."""


class InfiniteVolumeError(MDLError):
    """The volume is infinite, so there is no FIA or NML without bounds."""


class EmptyRegionError(MDLError):
    """No parameter value satisfies the priors, the constraints and the bounds."""


class NumericalError(MDLError):
    """A computation gave values that are not finite, or did not converge."""


class TooLargeError(MDLError):
    """The input is past a stated limit of size or work."""

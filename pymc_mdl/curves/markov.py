"""Mixtures of first-order Markov chains of growing size."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from pymc_mdl.core.errors import DataError
from pymc_mdl.core.seeds import RandomSeed
from pymc_mdl.curves.curve import Curve
from pymc_mdl.curves.markov_family import MarkovFamily
from pymc_mdl.curves.mixtures import allowed_sizes, check_options, mixture_curve
from pymc_mdl.curves.priors import Priors, choose_priors
from pymc_mdl.curves.sequences import SequenceCounts, count_steps

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True, eq=False)
class MarkovMixtureFit:
    """A fitted mixture of Markov chains, the heaviest component first.

    ``initial[c, i]`` is the probability that component c starts in ``states[i]``, and
    ``transitions[c, i, j]`` that it goes on to ``states[j]``. A state that no sequence leaves has
    a uniform row.
    """

    weights: np.ndarray
    initial: np.ndarray
    transitions: np.ndarray
    log_lik: float
    states: tuple[Hashable, ...]
    data: SequenceCounts = field(repr=False)

    @property
    def point(self) -> dict[str, np.ndarray]:
        """The fit as values of the model's variables, to pass as ``pm.sample(initvals=...)``.

        Probabilities of zero are moved just inside the simplex.
        """
        point = {"initial": self.initial, "transitions": self.transitions}
        if len(self.weights) > 1:
            point["weights"] = self.weights
        return {
            name: (value + 1e-9) / (value + 1e-9).sum(axis=-1, keepdims=True)
            for name, value in point.items()
        }

    def to_model(self, priors: Priors | None = None) -> "pm.Model":
        """A mixture of this size as a PyMC model, for the evidence and LOO.

        The observed variable ``sequences`` has one row for each sequence: the number of its
        pattern of counts, and its length. The model cannot simulate new sequences.

        The default priors, which ``priors`` replaces by name, are all Dirichlet(1):

        - ``weights`` (component)
        - ``initial`` (component, state)
        - ``transitions`` (component, state, next_state)
        """
        import pymc as pm
        import pytensor.sparse
        import pytensor.tensor as pt
        from scipy import sparse

        data, (size, states) = self.data, self.initial.shape
        defaults: Priors = {
            "weights": lambda name, dims: pm.Dirichlet(name, np.ones(size), dims=dims),
            "initial": lambda name, dims: pm.Dirichlet(name, np.ones(states), dims=dims),
            "transitions": lambda name, dims: pm.Dirichlet(name, np.ones(states), dims=dims),
        }
        prior = choose_priors(defaults, priors)
        labels = list(map(str, self.states))
        coords = {"component": range(size), "state": labels, "next_state": labels}
        with pm.Model(coords=coords, model=None) as model:
            weights = prior["weights"]("weights", ("component",)) if size > 1 else pt.ones(1)
            initial = prior["initial"]("initial", ("component", "state"))
            transitions = prior["transitions"]("transitions", ("component", "state", "next_state"))
            steps = pt.concatenate([transitions, initial[:, None]], axis=1)
            log_steps = pt.log(steps[:, data.source, data.target]).T
            counts = pytensor.sparse.as_sparse_variable(sparse.csr_matrix(data.counts))
            joint = pytensor.sparse.structured_dot(counts, log_steps) + pt.log(weights)
            lengths = data.counts.sum(axis=1).astype(np.int64)
            pm.CustomDist(
                "sequences",
                pt.logsumexp(joint, axis=1),
                np.zeros(2),  # PyMC reads the length of an observed row from a parameter.
                logp=_pattern_logp,
                signature="(patterns),(row)->(row)",
                dtype="int64",
                observed=np.column_stack([data.pattern, lengths[data.pattern]]),
            )
        return model


def _pattern_logp(value: Any, log_probabilities: Any, _: Any) -> Any:
    return log_probabilities.flatten()[value[..., 0]]


def markov_mixture(
    sequences: Iterable[Iterable[Hashable]],
    sizes: Iterable[int],
    *,
    criterion: str = "bic",
    search: str = "all",
    random_seed: RandomSeed = None,
    progressbar: bool = True,
) -> Curve:
    """Fit mixtures of first-order Markov chains at each size.

    Each sequence comes from one component, which has its own initial distribution and transition
    matrix. Lengths are taken as given. BIC's sample size is the number of sequences.

    Parameters
    ----------
    sequences : iterable of sequences
        Of any lengths and any hashable labels. A string is a sequence of characters.
    sizes : iterable of int
        Numbers of components. Those past the number of sequences get a note instead.
    criterion : {"bic", "aic"}
        Chooses the best size.
    search : {"all", "bounded"}
        ``"bounded"`` skips the sizes that the fit of a larger one rules out.
    random_seed : int or Generator, optional
    progressbar : bool

    Returns
    -------
    Curve
        Its fits are :class:`MarkovMixtureFit`.

    Examples
    --------
    >>> visits = [["home", "news", "news"], ["sport"], ["home", "sport"]]
    >>> mdl.curves.markov_mixture(visits, [1, 2]).table
    """
    asked = check_options(sizes, criterion, search)
    data = count_steps(sequences)
    n, states = len(data.pattern), len(data.states)
    allowed = allowed_sizes(asked, n, f"There are {n} sequences", "components", "Add sequences")
    if states == 1:
        raise DataError(
            f"Every label is {data.states[0]!r}, so there is nothing to fit. "
            "A chain needs two states or more."
        )
    family = MarkovFamily(data)

    def make_fit(
        stats: np.ndarray, chosen: np.ndarray, weights: np.ndarray, log_lik: float
    ) -> MarkovMixtureFit:
        steps = np.full((len(chosen), states + 1, states), 1 / states)
        steps[:, np.unique(data.source)] = 0.0
        steps[:, data.source, data.target] = family.probabilities(stats[chosen])
        return MarkovMixtureFit(weights, steps[:, -1], steps[:, :-1], log_lik, data.states, data)

    return mixture_curve(
        family,
        make_fit,
        allowed,
        n=n,
        component_k=states**2 - 1,
        criterion=criterion,
        search=search,
        random_seed=random_seed,
        progressbar=progressbar,
    )

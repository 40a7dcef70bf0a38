"""Categorisation by similarity to exemplars (GCM) or to prototypes."""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import ArrayLike

from pymc_mdl.core.errors import ArgumentError
from pymc_mdl.model.reading import marked_as_design
from pymc_mdl.models.inputs import as_range, is_number
from pymc_mdl.models.stimuli import Task, read_task


def gcm(
    stimuli: ArrayLike,
    counts: ArrayLike | None = None,
    *,
    exemplars: ArrayLike,
    categories: ArrayLike,
    n: ArrayLike | None = None,
    r: float = 2.0,
    attention: bool = True,
    bias: bool = False,
    c_range: tuple[float, float] = (0.0, 5.0),
) -> pm.Model:
    """Build the generalized context model (Nosofsky 1986).

    The similarity of a stimulus to an exemplar is ``exp(−c (Σ wₘ |dₘ|^r)^(1/r))``. A category is
    chosen in proportion to the summed similarity to its exemplars, times its bias.

    Parameters
    ----------
    stimuli : array or DataFrame, shape (stimuli, dimensions)
        Coordinates of the tested stimuli.
    counts : array or DataFrame, shape (stimuli, categories), optional
        Responses to each stimulus. An array's columns follow the sorted category labels; a
        DataFrame's are matched by name.
    exemplars : array or DataFrame, shape (exemplars, dimensions)
        Coordinates of the stored exemplars.
    categories : sequence
        The category of each exemplar.
    n : int or array, optional
        In place of `counts`: trials for each stimulus. The model then describes a design, and
        holds placeholder counts.
    r : float
        The Minkowski exponent: 1 is city-block and 2 is Euclidean.
    attention : bool
        Whether the weights ``w`` are free, uniform on the simplex. Otherwise they are equal.
    bias : bool
        Whether there is a free response ``bias``, uniform on the simplex.
    c_range : (float, float)
        Range of the uniform prior on the sensitivity ``c``. The complexity depends on it.

    Returns
    -------
    pymc.Model
        With those parameters, the probabilities ``p`` and the observed ``counts``.

    Examples
    --------
    >>> x = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> counts = [[18, 2], [15, 5], [4, 16], [1, 19]]
    >>> model = gcm(x, counts, exemplars=x, categories=["A", "A", "B", "B"], r=1)
    """
    task = read_task(stimuli, counts, n, "exemplars", exemplars, categories)
    return _build(task, r, attention, bias, c_range)


def prototype(
    stimuli: ArrayLike,
    counts: ArrayLike | None = None,
    *,
    prototypes: ArrayLike | None = None,
    exemplars: ArrayLike | None = None,
    categories: ArrayLike | None = None,
    n: ArrayLike | None = None,
    r: float = 2.0,
    attention: bool = True,
    bias: bool = False,
    c_range: tuple[float, float] = (0.0, 5.0),
) -> pm.Model:
    """Build the prototype model (Reed 1972).

    It is :func:`gcm` with one stored point for each category, and shares its other parameters.

    Parameters
    ----------
    prototypes : array or DataFrame, shape (categories, dimensions), optional
        Coordinates of the prototypes.
    exemplars : array or DataFrame, shape (exemplars, dimensions), optional
        In place of `prototypes`: each category's prototype is the mean of its exemplars.
    categories : sequence, optional
        The category of each exemplar or prototype. Prototypes are numbered from 1 by default.

    Examples
    --------
    >>> x = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> means = prototype(x, n=20, exemplars=x, categories=["A", "A", "B", "B"])
    >>> given = prototype(x, n=20, prototypes=[[0, 0], [1, 1]], categories=["A", "B"])
    """
    if (prototypes is None) == (exemplars is None):
        raise ArgumentError(
            "Pass either prototypes, or exemplars whose category means are the prototypes."
        )
    if prototypes is None:
        task = read_task(stimuli, counts, n, "exemplars", exemplars, categories)
    else:
        task = read_task(stimuli, counts, n, "prototypes", prototypes, categories)
    sizes = task.membership.sum(axis=0)
    if prototypes is not None and sizes.max() > 1:
        raise ArgumentError(
            "A category has more than one prototype. To use category means, pass exemplars=."
        )
    means = task.membership.T @ task.stored / sizes[:, None]
    task = replace(task, stored=means, membership=np.eye(len(means)))
    return _build(task, r, attention, bias, c_range)


def _build(
    task: Task, r: float, attention: bool, bias: bool, c_range: tuple[float, float]
) -> pm.Model:
    low, high = as_range("c_range", c_range)
    if not is_number(r) or r <= 0:
        raise ArgumentError(f"r={r!r} is not valid. Pass a positive number, such as 1 or 2.")
    for name, flag in {"attention": attention, "bias": bias}.items():
        if not isinstance(flag, bool | np.bool_):
            raise ArgumentError(f"{name}={flag!r} is not valid. Pass True or False.")
    dimensions, categories = task.stimuli.shape[1], task.membership.shape[1]
    dims = ("stimulus", "category")

    with pm.Model(coords=task.coords, model=None) as model:
        c = pm.Uniform("c", low, high)
        if attention and dimensions > 1:
            w = pm.Dirichlet("w", np.ones(dimensions), dims="dimension")
        else:
            w = np.full(dimensions, 1 / dimensions)
        distance = _minkowski(task.stimuli[:, None] - task.stored, w, float(r))
        # Softmax rescales each stimulus's similarities, which would underflow if it is far away.
        strength = pt.dot(pt.special.softmax(-c * distance, axis=-1), task.membership)
        if bias:
            strength = strength * pm.Dirichlet("bias", np.ones(categories), dims="category")
        p = pm.Deterministic("p", strength / strength.sum(axis=-1, keepdims=True), dims=dims)
        pm.Multinomial("counts", n=task.counts.sum(axis=-1), p=p, observed=task.counts, dims=dims)
    return marked_as_design(model) if task.is_design else model


def _minkowski(
    differences: np.ndarray, w: pt.TensorVariable | np.ndarray, r: float
) -> pt.TensorVariable:
    """(Σ w |d|^r)^(1/r) over the last axis, with finite derivatives where it is zero."""
    largest = np.abs(differences).max(axis=-1, keepdims=True)
    relative = np.divide(
        np.abs(differences), largest, out=np.ones_like(differences), where=largest > 0
    )
    total = (relative**r @ w) if isinstance(w, np.ndarray) else _weighted(relative**r, w)
    if r > 1:
        # The root is infinitely steep at zero, which a weight of zero can reach.
        total = (total + max(1e-15**r, 1e-300)) ** (1 / r)
    elif r < 1:
        total = total ** (1 / r)
    return pt.as_tensor(largest[..., 0] * total)


def _weighted(powers: np.ndarray, w: pt.TensorVariable) -> pt.TensorVariable:
    """One matrix product, which stays one when the weights are batched."""
    pairs = powers.reshape(-1, powers.shape[-1])
    return pt.dot(pairs, w).reshape(powers.shape[:-1])

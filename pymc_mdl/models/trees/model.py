"""Builds the PyMC model of a multinomial processing tree."""

import operator
import os
import re
from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import ArrayLike

from pymc_mdl.core.arguments import check_choice
from pymc_mdl.core.errors import ArgumentError
from pymc_mdl.model.axes import mark_rival_orders
from pymc_mdl.model.reading import marked_as_design
from pymc_mdl.models.errors import RestrictionError
from pymc_mdl.models.inputs import as_range, check_counts_or_trials, check_names, natural_order
from pymc_mdl.models.trees.counts import design_counts, read_counts, read_participants, tree_counts
from pymc_mdl.models.trees.files import Category, ModelFile, read_model_file
from pymc_mdl.models.trees.orders import observed_orders
from pymc_mdl.models.trees.populations import NAMES, POPULATIONS, add_population
from pymc_mdl.models.trees.priors import Variables, add_priors
from pymc_mdl.models.trees.restrictions import Restricted, read_region
from pymc_mdl.models.trees.validity import check_possible, check_trees

type Source = str | os.PathLike[str]


def mpt(
    source: Source,
    counts: Mapping[Any, int] | pd.Series | ArrayLike | Source | None = None,
    restrictions: Source | Iterable[str] | None = (),
    *,
    n: Mapping[Any, int] | ArrayLike | None = None,
    categories: Iterable[Any] | None = None,
    parameter_range: tuple[float, float] = (0.0, 1.0),
    population: str | None = None,
) -> pm.Model:
    """Build a multinomial processing tree from a model file.

    Parameters
    ----------
    source : path or str
        The model, in the EQN format (``tree category branch`` on each line) or in MPTinR's (one
        category a line, a blank line between trees). A string of several lines is the text itself.
    counts : mapping, Series, sequence or path, optional
        By category name. A label that two trees use is written ``"tree:label"``. A sequence is in
        file order, and is refused if MPTinR or multiTree would sort an EQN file otherwise. A path
        is a multiTree ``.mdt`` file of one data set.
    restrictions : list of str, or path
        Any mix of ``"Do = Dn"``, ``"g = 0.5"``, ``"g1 < g2 < g3"`` and ``"g < 0.5"``.
    n : int, mapping or sequence, optional
        In place of `counts`: trials for each tree, by name or in order, as for `counts`. The
        model then describes a design, and holds placeholder counts.
    categories : sequence of str, optional
        Names for the equations of a file in MPTinR's format, in file order. By default they are
        numbered from 1.
    parameter_range : (float, float)
        Range of every free parameter. The prior is uniform on what the restrictions leave of it.
    population : {"latent trait", "beta"}, optional
        Makes the tree hierarchical, with correlated Normal probits or independent Beta rates.
        `counts` is then a table of participants, as for :func:`mpt_datasets`.

    Returns
    -------
    pymc.Model
        With a scalar for each parameter, and for each tree the observed ``counts_<tree>`` and its
        ``probability_<tree>`` over the dim ``category_<tree>``.

    Raises
    ------
    ModelFileError, RestrictionError, DataError, TooLargeError
        With the line or the name at fault.

    Examples
    --------
    >>> eqn = '''
    ... old hit  Do
    ... old hit  (1-Do)*g
    ... old miss (1-Do)*(1-g)
    ... new fa   (1-Dn)*g
    ... new cr   (1-Dn)*(1-g)
    ... new cr   Dn
    ... '''
    >>> model = mpt(eqn, {"hit": 75, "miss": 25, "fa": 30, "cr": 70}, ["Dn = Do"])
    >>> design = mpt(eqn, n=100, restrictions=["Dn = 0", "g < 0.5"])
    """
    limits = as_range("parameter_range", parameter_range, maximum=1)
    check_counts_or_trials(counts, n, "tree")
    written = read_model_file(source, categories)
    region = read_region(restrictions, written.parameters, limits)
    file = written.substitute(region.replaced)
    check_trees(file, region)
    if population is not None:
        return _hierarchical(file, region, counts, population)
    by_label = design_counts(file, n) if counts is None else read_counts(file, counts)
    check_possible(file, by_label)

    trees, observed = file.trees, tree_counts(file, by_label)
    prefixes = ("counts", "probability", "category")
    check_names(
        [*(_name(prefix, tree) for tree in trees for prefix in prefixes), *written.parameters],
        "Rename the parameter or the tree.",
    )
    used = file.parameters
    free = [name for name in region.ranges if name in used or region.is_ordered(name)]
    coords = {_name("category", tree): [c.label for c in trees[tree]] for tree in trees}

    with pm.Model(coords=coords, model=None) as model:
        variables = add_priors(free, region)
        for name, equal in region.replaced.items():
            if isinstance(equal, str) and equal in variables:
                pm.Deterministic(name, variables[equal])
        ordered = [category for tree in trees.values() for category in tree]
        probabilities = _probabilities(ordered, {x: variables[x] for x in free if x in used})
        start = 0
        for tree, data in observed.items():
            dim = _name("category", tree)
            p = probabilities[start : start + len(data)]
            p = pm.Deterministic(_name("probability", tree), p, dims=dim)
            name = _name("counts", tree)
            pm.Multinomial(name, n=data.sum(), p=p, observed=data.to_numpy(), dims=dim)
            mark_rival_orders(model, name, observed_orders(file, tree))
            start += len(data)
    return marked_as_design(model) if counts is None else model


def _hierarchical(file: ModelFile, region: Restricted, table: Any, population: str) -> pm.Model:
    check_choice("population", population, POPULATIONS)
    names = sorted(file.parameters, key=natural_order)
    if table is None or not names:
        raise ArgumentError("population= needs free parameters, and counts with one row a person.")
    for name in (x for x in region.ranges if region.is_ordered(x) or region.ranges[x] != (0, 1)):
        raise RestrictionError(
            f"A population spans (0, 1), but {name!r} has an order or a narrower range. Keep to "
            'restrictions such as "Dn = Do" and "g = 0.5", or reparameterise the tree.'
        )
    people = read_participants(file, table)
    for counts in people.values():
        check_possible(file, counts)
    own = [_name(x, tree) for tree in file.trees for x in ("counts", "category")]
    check_names([*own, *NAMES, *names], "Rename the parameter or the tree.")
    labels = {tree: [c.label for c in categories] for tree, categories in file.trees.items()}
    coords = {_name("category", tree): own for tree, own in labels.items()}
    coords |= {"participant": list(people), "parameter": names}
    with pm.Model(coords=coords, model=None) as model:
        ordered = [category for tree in file.trees.values() for category in tree]
        probabilities, start = _probabilities(ordered, add_population(population, names)), 0
        for tree, own in labels.items():
            data = np.array([[counts[label] for label in own] for counts in people.values()])
            p, dims = (
                probabilities[start : start + len(own)].T,
                ("participant", _name("category", tree)),
            )
            pm.Multinomial(_name("counts", tree), n=data.sum(1), p=p, observed=data, dims=dims)
            start += len(own)
    return model


def mpt_datasets(
    source: Source,
    frame: pd.DataFrame | ArrayLike | Source,
    *,
    categories: Iterable[Any] | None = None,
) -> dict[Any, dict[str, pd.Series]]:
    """Check a table of participants, and lay it out as the `datasets` of ``compare_each``.

    Parameters
    ----------
    source, categories
        As in :func:`mpt`.
    frame : DataFrame, array or path of an ``.mdt`` file
        One row a participant, named by the index. Columns are matched to categories by name, and
        other columns are left out. An array's columns are read as a sequence is in :func:`mpt`.

    Returns
    -------
    dict
        ``{participant: {observed variable's name: Series of counts by category}}``.

    Examples
    --------
    >>> frame = pd.DataFrame({"yes": [7, 4], "no": [3, 8]}, index=["first", "second"])
    >>> mpt_datasets("item yes a\\nitem no 1-a", frame)["first"]["counts_item"].to_dict()
    {'no': 3, 'yes': 7}
    """
    file = read_model_file(source, categories)
    return {
        participant: {_name("counts", tree): x for tree, x in tree_counts(file, counts).items()}
        for participant, counts in read_participants(file, frame).items()
    }


def _name(prefix: str, tree: str) -> str:
    # PyMC gives both characters a meaning in names.
    return f"{prefix}_{re.sub('[/:]', '_', tree)}"


def _probabilities(categories: list[Category], variables: Variables) -> pt.TensorVariable:
    """All categories at once, so that the graph grows with the depth of the trees alone."""
    branches = list(dict.fromkeys(branch for c in categories for branch in c.probability))
    columns = {branch: i for i, branch in enumerate(branches)}
    weights = np.zeros((len(categories), len(branches)))
    for row, category in zip(weights, categories, strict=True):
        row[[columns[branch] for branch in category.probability]] = [*category.probability.values()]

    if variables:
        theta = pt.stack(list(variables.values()))
        factors = pt.concatenate(
            [theta, 1 - theta, pt.ones_like(theta[:1]) if theta.ndim > 1 else np.ones(1)]
        )
        rows = {name: i for i, name in enumerate(variables)}
        # Short branches are padded with the final 1.
        index = np.full((max(map(len, branches)), len(branches)), 2 * len(rows))
        for column, branch in enumerate(branches):
            index[: len(branch), column] = [rows[name] + flip * len(rows) for name, flip in branch]
        # Unlike prod, plain products have simple derivatives where a factor is zero.
        p = pt.dot(weights, reduce(operator.mul, [factors[level] for level in index]))
    else:
        p = pt.as_tensor(weights.sum(axis=1))
    if (weights < 0).any():
        p = pt.switch(p < 0, 0.0, p)
    # The sums are one up to rounding, which alone could put a probability above one.
    trees = np.array([category.tree for category in categories])
    return p / pt.dot((trees[:, None] == trees).astype(float), p)

import numpy as np
import pymc as pm
import pytensor
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytensor.graph.replace import vectorize_graph
from scipy import optimize, stats

from pymc_mdl.core.errors import ArgumentError, TooLargeError
from pymc_mdl.criteria.fit import mle
from pymc_mdl.models import RestrictionError, mpt
from pymc_mdl.models.trees.restrictions import read_region
from tests.models.helpers import COUNTS, EQN, QUICK, free_names, log_likelihood

RATES = "\n".join(f"{name}\n1-{name}\n" for name in "abcd")

# Restrictions, the same as a test of points, and the region's volume.
NORMALISED = [
    (["a < b < c < d"], lambda a, b, c, d: (a < b) & (b < c) & (c < d), 1 / 24),
    (["a < b < d", "d > c > a"], lambda a, b, c, d: (a < b) & (a < c) & (b < d) & (c < d), 1 / 12),
    (["a < b", "a < c", "d < 0.5"], lambda a, b, c, d: (a < b) & (a < c) & (d < 0.5), 1 / 6),
    (
        ["0.2 < a < b < 0.5 < c"],
        lambda a, b, c, d: (a > 0.2) & (a < b) & (b < 0.5) & (c > 0.5),
        0.0225,
    ),
]
CUT = [
    (["a < c", "b < c", "b < d"], lambda a, b, c, d: (a < c) & (b < c) & (b < d), 5 / 24),
    (["a < b", "a < 0.5"], lambda a, b, c, d: (a < b) & (a < 0.5), 3 / 8),
]


def prior(restrictions):
    return mpt(RATES, n=0, restrictions=restrictions)


def uniform_points(inside):
    points = np.random.default_rng(0).uniform(size=(4, 200_000))
    return points[:, inside(*points)]


@pytest.mark.parametrize(
    ("restrictions", "free", "p"),
    [
        (["Dn = Do"], {"Do": 0.7, "g": 0.2}, [0.76, 0.06]),
        ("Do == Dn; 1/4 = g", {"Dn": 0.6}, [0.7, 0.1]),
        (["Do = Dn", "g = Dn", "Dn = Do"], {"Dn": 0.5}, [0.75, 0.25]),
        (["g < Do = Dn"], {"Dn": 0.7, "g": 0.2}, [0.76, 0.06]),
        (["Dn = 0", "Dn < Do", "g = .5"], {"Do": 0.4}, [0.7, 0.5]),
        (["Do = Dn = g", "g = 0.5", "g ≤ 0.5"], {}, [0.75, 0.25]),
    ],
)
def test_equalities(restrictions, free, p):
    model = mpt(EQN, COUNTS, restrictions)
    assert free_names(model) == set(free)
    truth = stats.binom.logpmf([75, 30], [100, 120], p).sum()
    assert log_likelihood(model, free) == pytest.approx(truth)


def test_restrictions_from_a_file(tmp_path):
    path = tmp_path / "restrictions.txt"
    path.write_bytes(b"\xef\xbb\xbf# equal\r\n\r\nDn\t= Do # detection\r\ng=0.5")
    assert free_names(mpt(EQN, COUNTS, path)) == free_names(mpt(EQN, COUNTS, str(path))) == {"Do"}


@pytest.mark.parametrize(("restrictions", "inside", "volume"), NORMALISED + CUT)
def test_prior_is_flat_and_its_transforms_cover_the_region(restrictions, inside, volume):
    model = prior(restrictions)
    values = model.replace_rvs_by_values([model[name] for name in "abcd"])
    densities = [model.logp(jacobian=False), model.logp(jacobian=True)]
    batches = {value: pytensor.tensor.vector() for value in model.value_vars}
    outputs = vectorize_graph([*values, *densities], batches)
    z = stats.logistic.ppf(stats.qmc.Sobol(4, rng=0).random(2**12)).T
    *point, flat, density = pytensor.function(list(batches.values()), outputs, mode=QUICK)(*z)
    assert inside(*point).all()
    np.testing.assert_allclose(flat, flat[0])
    jacobian = np.exp(density - flat - stats.logistic.logpdf(z).sum(axis=0))
    assert jacobian.mean() == pytest.approx(volume, rel=0.01)
    if not model.potentials:
        assert flat[0] == pytest.approx(-np.log(volume))


@pytest.mark.parametrize(("restrictions", "inside", "volume"), NORMALISED + CUT)
def test_prior_draws_are_uniform_on_the_region(restrictions, inside, volume):
    model = prior(restrictions)
    variables = [model[name] for name in "abcd"] + model.potentials
    draws = np.array(pm.draw(variables, 1500, random_seed=0, mode=QUICK))
    kept = draws[:4, (draws[4:] == 0).all(axis=0)]
    assert inside(*kept).all()
    assert stats.ks_2samp(kept, uniform_points(inside), axis=1).pvalue.min() > 1e-4


@pytest.mark.parametrize(
    ("restrictions", "message"),
    [
        (["Do = Dn", "G = 0.5"], r"line 2.*unknown parameter 'G'.*'Dn', 'Do', 'g'"),
        (["g = 1.5"], "not a probability"),
        (["g = 1/0"], "not a probability"),
        (["g = 0,5"], "not a parameter or a number"),
        (["g = 1 - Do"], "not a parameter or a number"),
        (["g <"], "not a parameter or a number"),
        (["g"], "no = or <"),
        (["g = 0.5", "g = Do = 0.4"], "to equal"),
        (["Do < Dn < g < Do"], "circle"),
        (["Do < Dn", "Do = Dn"], "cannot hold"),
        (["g = 0.7", "g < 0.5"], "cannot hold"),
        (["0.6 < Do < g < 0.5"], "above 0.6 and below 0.5"),
        (["Dn = 0", "Do < Dn"], "'Do' above 0 and below 0"),
    ],
)
def test_faults_are_named(restrictions, message):
    with pytest.raises(RestrictionError, match=message):
        mpt(EQN, COUNTS, restrictions)


def test_other_types_and_too_many_are_refused():
    with pytest.raises(ArgumentError, match="list of strings"):
        mpt(EQN, COUNTS, {"g": 0.5})
    with pytest.raises(TooLargeError):
        mpt(EQN, COUNTS, ["g < Do"] * 2001)


TERMS = st.sampled_from([*"abcd", *"abcd", 0.3, 0.6])


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(TERMS, TERMS), max_size=5))
def test_any_orders_give_the_region_that_they_describe(pairs):
    x = dict(zip("abcd", np.random.default_rng(0).uniform(size=(4, 50_000)), strict=True))
    truth = np.ones(50_000, dtype=bool)
    for left, right in pairs:
        truth &= x.get(left, left) < x.get(right, right)
    restrictions = [f"{left} < {right}" for left, right in pairs]
    if not truth.any():
        with pytest.raises(RestrictionError):
            read_region(restrictions, set(x), (0.0, 1.0))
        return
    region = read_region(restrictions, set(x), (0.0, 1.0))
    inside = [(low < x[name]) & (x[name] < high) for name, (low, high) in region.ranges.items()]
    inside += [x[smaller] < x[name] for name in x for smaller in region.below[name]]
    assert (np.all(inside, axis=0) == truth).all()


@pytest.mark.parametrize(
    ("restrictions", "listed"),
    [
        (["a < b < c < d"], "abcd"),
        (["d < c < b < a"], "abcd"),
        (["c < a < d"], "abcd"),
        (["a < d", "a < 0.5"], "abcd"),
        (["a < c", "b < c"], "cabd"),
    ],
)
def test_parameters_are_sorted_but_follow_their_bounds(restrictions, listed):
    assert [rv.name for rv in prior(restrictions).free_RVs] == list(listed)


@pytest.mark.parametrize("size", [8, 40])
def test_fit_of_a_chain_is_the_isotonic_regression(size):
    names = [f"g{i}" for i in range(size)]
    hits = np.random.default_rng(0).binomial(50, np.linspace(0.1, 0.9, size))
    text = "\n".join(f"{name}\n1-{name}\n" for name in names)
    model = mpt(text, np.column_stack([hits, 50 - hits]).ravel(), " < ".join(names))
    truth = stats.binom.logpmf(hits, 50, optimize.isotonic_regression(hits / 50).x).sum()
    assert mle(model, random_seed=0).log_likelihood == pytest.approx(truth, abs=1e-4)

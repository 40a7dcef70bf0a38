"""Models for which a number would mislead get an error that names the cause."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest

import pymc_mdl as mdl
from pymc_mdl import errors
from tests import reference_models as ref
from tests.reference_models import model_of

RNG = np.random.default_rng(0)
GROUP = np.repeat(np.arange(6), 5)
X = RNG.normal(size=30)
Y = RNG.normal(size=6)[GROUP] + RNG.normal(size=30)


def normal(mean, sd=1.0):
    return model_of(lambda: pm.Normal("y", mean(), sd() if callable(sd) else sd, observed=Y))


def correlated_effects():
    chol, _, _ = pm.LKJCholeskyCov("L", n=2, eta=2, sd_dist=pm.Exponential.dist(1))
    effects = pm.Normal("z", shape=(6, 2)) @ chol.T
    return effects[GROUP, 0] + effects[GROUP, 1] * X


def separate_scalars():
    centre = pm.Normal("mu")
    return pt.stack([pm.Normal(f"t{i}", centre) for i in range(6)])[GROUP]


def scaled_scalars(names=tuple(f"z{i}" for i in range(6))):
    return (pm.Normal("m") + pm.HalfNormal("tau") * pt.stack(list(map(pm.Normal, names))))[GROUP]


def gaussian_process():
    covariance = pm.gp.cov.Matern32(1, pm.LogNormal("length"))
    return pm.gp.Latent(cov_func=covariance).prior("f", np.arange(6.0)[:, None])[GROUP]


LATENT = {
    "centred": (lambda: pm.Normal("t", pm.Normal("mu"), 1, shape=6)[GROUP], 1, "6 groups"),
    "scalars": (separate_scalars, 1, "6 groups"),
    "non-centred": (lambda: pm.HalfNormal("tau") * pm.Normal("z", shape=6)[GROUP], 1, "6 groups"),
    "zero sum": (
        lambda: pt.exp(pm.Normal("tau")) * pm.ZeroSumNormal("z", shape=6)[GROUP],
        1,
        "1 group",
    ),
    "gaussian process": (gaussian_process, 1, "1 group"),
    "correlated": (correlated_effects, 3, "6 groups"),
}


@pytest.mark.parametrize("name", LATENT)
def test_effects_are_no_parameters(name):
    mean, k, groups = LATENT[name]
    fit = mdl.mle(normal(mean), random_seed=0)
    assert fit.k == k and groups in fit.notes[0]


NO_POINT_FIT = {
    "scaled scalars": (scaled_scalars, "'tau' scales"),
    "scaled people": (lambda: scaled_scalars(["ann", "bo", "cy", "di", "ed", "flo"]), "scales"),
    "discrete": (lambda: pm.Bernoulli("flag", 0.5) * pm.Normal("a"), "'flag' is discrete"),
    "change point": (
        lambda: pt.switch(pm.Uniform("t", -2, 2) > X, pm.Normal("a"), 0),
        "jumps as 't'",
    ),
    "rounded": (lambda: pt.floor(pm.Uniform("t", 0, 5)) + pm.Normal("a"), "jumps as 't'"),
}


@pytest.mark.parametrize("name", NO_POINT_FIT)
def test_no_point_fit(name):
    mean, cause = NO_POINT_FIT[name]
    for function in (mdl.mle, mdl.fia):
        with pytest.raises(errors.NoPointFitError, match=cause):
            function(normal(mean))


def test_what_only_looks_hierarchical_or_jumpy_stands():
    def scaled_by_the_noise():
        sd = pm.HalfNormal("sd")
        pm.Normal("y", pm.Normal("t", 0, sd, shape=6)[GROUP], sd, observed=Y)

    def broken_stick():
        knot = pm.Uniform("knot", -1, 1)
        return pm.Uniform("slope", 0.1, 2) * pt.switch(knot < X, X - knot, 0)

    assert mdl.mle(model_of(scaled_by_the_noise)).k == 7
    assert mdl.mle(normal(lambda: pm.Uniform("t", pm.Uniform("low"), 2, shape=6)[GROUP])).k == 6
    assert mdl.fia(normal(broken_stick)).k == 2
    numbered = normal(lambda: pm.HalfNormal("gain") * (pm.Normal("b1") + pm.Normal("b2") * X))
    assert mdl.mle(numbered).k == 2


def test_pooling_by_a_potential():
    with normal(lambda: pm.Flat("t", shape=6)[GROUP]) as model:
        pm.Potential("pool", pm.logp(pm.Normal.dist(pm.Normal("mu")), model["t"]))
    with pytest.raises(errors.NoPointFitError, match="hierarchical"):
        mdl.mle(model, potentials={"pool": "prior"})


def test_redundancy_that_changes_across_the_region():
    model = ref.binomial_with(lambda: pt.maximum(pm.Uniform("a"), pm.Uniform("b")))
    with pytest.raises(errors.NotRegularError, match="changes across"):
        mdl.fia(model)
    assert mdl.nml(model).complexity == pytest.approx(1.5391, abs=1e-4)


def mixture(sd):
    return model_of(
        lambda: pm.NormalMixture(
            "y", pm.Dirichlet("w", [1, 1]), pm.Normal("m", shape=2), sd(), observed=Y
        )
    )


def test_mixtures():
    with pytest.raises(errors.NotRegularError, match="free components"):
        mdl.fia(mixture(lambda: 1.0))
    assert mdl.mle(mixture(lambda: 1.0)).k == 3
    with pytest.raises(errors.NoPointFitError, match="unbounded"):
        mdl.mle(mixture(lambda: pm.HalfNormal("s", shape=2)))


def test_a_mixture_of_vectors_is_unbounded_unless_its_scales_are_kept_from_zero():
    curve = mdl.curves.gaussian_mixture(np.c_[X, Y + 6 * (GROUP < 3)], [2])
    with pytest.raises(errors.NoPointFitError, match="unbounded"):
        mdl.mle(curve.to_model(2))
    assert mdl.mle(mixture(lambda: pm.HalfNormal("s", shape=2)), bounds={"s": (0.5, 9)}).k == 5


@pytest.mark.parametrize(
    "spread",
    [
        lambda: {"sigma": pm.HalfNormal("s")},
        lambda: {"sigma": pt.exp(pm.Normal("s"))},
        lambda: {"tau": pm.Gamma("precision", 1, 1)},
    ],
)
def test_unbounded_likelihood(spread):
    model = model_of(lambda: pm.Normal("y", pm.Normal("m"), **spread(), observed=[1.0, 1.0, 1.0]))
    for seed in range(6):
        with pytest.raises(errors.NoPointFitError, match="unbounded"):
            mdl.mle(model, random_seed=seed)


def test_a_group_of_equal_ratings_with_its_own_spread_is_unbounded():
    group = (np.arange(30) < 3) * 1
    model = model_of(
        lambda: pm.Normal(
            "y",
            pm.Normal("m", shape=2)[group],
            pm.HalfNormal("s", shape=2)[group],
            observed=np.where(group, 4, X),
        )
    )
    with pytest.raises(errors.NoPointFitError, match="unbounded"):
        mdl.mle(model, random_seed=0)


def test_flat_prior_shows_the_bounds_to_pass():
    model = normal(lambda: pm.Flat("m"))
    with pytest.raises(errors.InfiniteVolumeError, match=r'bounds=\{"m": \(low, high\)\}'):
        mdl.fia(model)
    assert mdl.fia(model, bounds={"m": (0, 1)}).complexity == pytest.approx(np.log(15 / np.pi) / 2)


def test_potentials():
    alone = model_of(lambda: pm.Potential("ll", pm.logp(pm.Normal.dist(pm.Normal("m")), Y).sum()))
    assert mdl.mle(alone).point["m"] == pytest.approx(Y.mean(), abs=1e-5)
    with pytest.raises(errors.NotRegularError, match="Potential"):
        mdl.fia(alone)
    with ref.binomial() as model:
        pm.Potential("tilt", -model["p"])
    with pytest.raises(errors.AmbiguousPotentialError, match="potentials="):
        mdl.fia(model)
    assert mdl.fia(model, potentials={"tilt": "prior"}).value == pytest.approx(2.5745, abs=1e-3)


def test_information_that_is_not_finite_on_part_of_the_region():
    def logp(value, m):
        # Not a density where m > 0.5: its mass is no longer one.
        return pm.logp(pm.Normal.dist(m), value) + pt.maximum(m - 0.5, 0)

    model = model_of(lambda: pm.CustomDist("y", pm.Uniform("m"), logp=logp, observed=Y))
    with pytest.raises(errors.NumericalError, match="could not be computed"):
        mdl.fia(model)
    within = mdl.fia(model, bounds={"m": (0, 0.5)}, tol=2e-4, random_seed=0)
    assert within.complexity == pytest.approx(np.log(30 / 4 / (2 * np.pi)) / 2, abs=1e-3)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"tol": 0}, "positive"),
        ({"cores": 0}, "cores"),
        ({"random_seed": "a"}, "random_seed"),
        ({"bounds": {"q": (0, 1)}}, "free variables are"),
        ({"bounds": {"p": (0.6, 0.5)}}, "empty range"),
        ({"bounds": {"p": 3}}, "not a pair"),
        ({"bounds": {"p": (2, 3)}}, "No value of p"),
        ({"potentials": {"x": "prior"}}, "Potentials are"),
    ],
)
def test_wrong_keywords(keywords, message):
    with pytest.raises(mdl.MDLError, match=message):
        mdl.fia(ref.binomial(), **keywords)


def test_impossible_data_and_no_likelihood():
    with pytest.raises(errors.DataError, match="impossible"):
        mdl.mle(ref.binomial(10, 11))
    with pytest.raises(errors.NoLikelihoodError, match="observed="):
        mdl.fia(model_of(lambda: pm.Normal("m")))


def test_limits_of_size():
    with pytest.raises(errors.TooLargeError, match="limit of 1000"):
        mdl.fia(ref.binomial(10, np.full(1001, 3)))
    design = RNG.normal(size=(300, 101))
    wide = model_of(
        lambda: pm.Normal("y", design @ pm.Normal("b", shape=101), observed=design[:, 0])
    )
    with pytest.raises(errors.TooLargeError, match="limit of 100 "):
        mdl.jeffreys_volume(wide)

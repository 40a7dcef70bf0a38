"""Learning models with a task, and choices with times."""

import time

import numpy as np
from scipy import optimize

import pymc_mdl as mdl
from tests.benchmarks.fresh import run_parts
from tests.learners import bandit, log_likelihood, played, q_learner, reversal, win_stay
from tests.races import experiment

OPTIONS = {"random_seed": 0, "progressbar": False, "cores": 1}
CHANCE, BLANK = reversal(100), np.zeros(100, int)
LIMITS = {"WSLS": [(0.5, 1)], "Q": [(0, 1), (0, 10)], "sticky": [(0, 1), (0, 10), (-2, 2)]}


def learners(choice=BLANK, reward=BLANK):
    models = win_stay(choice, reward), q_learner(choice, reward), q_learner(choice, reward, True)
    return dict(zip(LIMITS, models, strict=True))


def timed(function, *arguments, **keywords):
    start = time.process_time()
    return function(*arguments, **keywords), time.process_time() - start


def recovery():
    """Three learners, 100 trials and 500 data sets each."""
    for criteria in (["aic", "bic"], ["fia", "nml", "aic", "bic"]):
        result, seconds = timed(
            mdl.recovery, learners(), 500, criteria=criteria, task=bandit(CHANCE), **OPTIONS
        )
        print(f"{criteria}: {seconds:.1f} CPU s, {result.failures.sum().item()} fits failed")
        print(result.diagnostics["complexity"], flush=True)


def scipy_loop(count=4, starts=5):
    """L-BFGS-B on a plain loop, against recovery's own fits of the same data sets."""
    from pymc_mdl.comparison.candidate import Candidate
    from pymc_mdl.comparison.inputs import read_entrants
    from pymc_mdl.criteria.contest import Contest

    rng = np.random.default_rng(0)
    points = [rng.uniform(*np.transpose(own), (100, len(own))).T for own in LIMITS.values()]
    choice, reward = np.hstack([played(theta, CHANCE, rng) for theta in points])
    entrants = read_entrants(learners(), None, None, bandit(CHANCE), 0)
    tried, seconds, gaps = np.arange(0, 300, 100 // count), 0, []
    for entrant in entrants:
        data = {"choice": choice.T, "chosen": choice.T, "reward": reward.T}
        ours = Candidate.prepare(entrant, Contest(entrants, None)).fit(data, 300)[0]
        limits = LIMITS[entrant.name]
        for i in tried:
            loss = lambda x: -log_likelihood(x, choice[i], reward[i])  # noqa: B023, E731
            firsts = rng.uniform(*np.transpose(limits), (starts, len(limits)))
            fits = [
                timed(optimize.minimize, loss, x, method="L-BFGS-B", bounds=limits) for x in firsts
            ]
            seconds += sum(own for _, own in fits)
            gaps.append(ours[i] + min(fit.fun for fit, _ in fits))
    print(f"{starts} starts: {seconds / len(tried) * 1500:.0f} CPU s for 1,500 data sets")
    below, above = (np.sum(sign * np.array(gaps) > 0.01) for sign in (-1, 1))
    print(f"Of {len(gaps)} fits, ours are lower in {below} and higher in {above}")


def nml():
    """Three parameters over 100 trials, to 0.05 nats."""
    result, seconds = timed(mdl.nml, learners()["sticky"], task=bandit(CHANCE), tol=0.05, **OPTIONS)
    print(f"{result.complexity:.3f} ± {result.se:.3f} in {seconds:.1f} CPU s")


def response_times():
    """A diffusion against a race, on 300 trials in three conditions."""
    for criteria in (["fractional"], None):
        table, seconds = timed(mdl.compare, experiment(), criteria=criteria, **OPTIONS)
        print(f"criteria={criteria}: {seconds:.1f} CPU s, ranked by {table.attrs['rank_by']}")
    print(table)


if __name__ == "__main__":
    run_parts(recovery, scipy_loop, nml, response_times)

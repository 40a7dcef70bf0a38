"""Does memory fade as a power or as an exponential function of time?

Recall out of 100 after each delay, from Murdock (1961) as used in Myung's (2003) tutorial on
maximum likelihood estimation.
"""

import numpy as np
import pymc as pm

import pymc_mdl as mdl

seconds = np.array([1, 3, 6, 9, 12, 18])
recalled = np.array([94, 77, 40, 26, 24, 16])

with pm.Model() as power:
    a = pm.Uniform("a", 0, 1)
    b = pm.Uniform("b", 0, 3)
    pm.Binomial("recalled", n=100, p=a * (seconds + 1.0) ** -b, observed=recalled)

with pm.Model() as exponential:
    a = pm.Uniform("a", 0, 1)
    b = pm.Uniform("b", 0, 3)
    pm.Binomial("recalled", n=100, p=a * pm.math.exp(-b * seconds), observed=recalled)

if __name__ == "__main__":
    print(mdl.compare({"power": power, "exponential": exponential}, random_seed=1))

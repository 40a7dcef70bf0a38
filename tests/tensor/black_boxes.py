"""Ops written as users write them, with values and gradients from NumPy."""

import numpy as np
import pytensor.tensor as pt
from pytensor.compile.ops import wrap_py
from pytensor.gradient import grad_not_implemented
from pytensor.graph.op import Op

TIMES = np.array([0.5, 1.0, 2.0, 4.0])


def decay(theta):
    return theta[0] * np.exp(-theta[1] * TIMES)


def decay_jacobian(theta):
    return np.column_stack([np.exp(-theta[1] * TIMES), -TIMES * decay(theta)])


class Decay(Op):
    """Its gradient is built from a black-box Jacobian."""

    itypes, otypes = (pt.dvector,), (pt.dvector,)

    def __init__(self, values=decay, jacobian=decay_jacobian):
        self.values, self.jacobian, self.calls = values, jacobian, 0

    def perform(self, node, inputs, outputs):
        self.calls += 1
        outputs[0][0] = self.values(inputs[0])

    def pullback(self, inputs, outputs, cotangents):
        return [cotangents[0] @ wrap_py([pt.dvector], [pt.dmatrix])(self.jacobian)(inputs[0])]


class DecayThroughCotangent(Decay):
    """Its gradient takes the cotangent into the black box, as wrappers of JAX and solvers do."""

    def pullback(self, inputs, outputs, cotangents):
        product = wrap_py([pt.dvector] * 2, [pt.dvector])(lambda x, g: g @ self.jacobian(x))
        return [product(inputs[0], cotangents[0])]


class DecayLogLikelihood(Op):
    """One Normal log density an observation, after PyMC's black-box likelihood tutorial."""

    itypes, otypes = (pt.dvector, pt.dvector), (pt.dvector,)

    def __init__(self, jacobian=decay_jacobian):
        self.jacobian = jacobian

    def perform(self, node, inputs, outputs):
        theta, y = inputs
        outputs[0][0] = -0.5 * ((y - decay(theta)) ** 2 + np.log(2 * np.pi))

    def pullback(self, inputs, outputs, cotangents):
        @wrap_py([pt.dvector] * 2, [pt.dmatrix])
        def scores(theta, y):
            return (y - decay(theta))[:, None] * self.jacobian(theta)

        return [cotangents[0] @ scores(*inputs), grad_not_implemented(self, 1, inputs[1])]

"""The batched evaluator and the forward derivatives, against PyTensor's own function."""

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.compile.mode import Mode

from pymc_mdl.tensor.batched import Program, batch, unbatch
from pymc_mdl.tensor.tangents import Direction, or_zero

PYTHON = Mode("py", None)


def assert_like_pytensor(build, points):
    count, size = points.shape
    x, dx = pt.vector("x", shape=(size,)), pt.vector("dx", shape=(size,))
    output = build(x)
    reference = pytensor.function([x], output, mode=PYTHON, on_unused_input="ignore")

    slope = or_zero(Direction({x: dx})(output)[0], output)
    function = Program([output, slope]).bind([x, dx], {})
    values, slopes = function(batch(points), np.eye(size)[:, :, None])

    np.testing.assert_allclose(unbatch(values, count), [reference(p) for p in points], rtol=1e-6)
    slopes = np.broadcast_to(slopes, (*values.shape[:-2], size, count))
    for i, point in enumerate(points):
        for j, step in enumerate(1e-6 * np.eye(size)):
            central = (reference(point + step) - reference(point - step)) / 2e-6
            np.testing.assert_allclose(slopes[..., j, i], central, rtol=1e-5, atol=1e-6)

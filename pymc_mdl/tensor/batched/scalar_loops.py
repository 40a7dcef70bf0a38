"""A kernel for the scalar loops in the derivatives of ``gammainc``, ``betainc`` and ``hyp2f1``."""

from typing import Any

import numpy as np
from pytensor.graph.basic import Apply
from pytensor.scalar.loop import ScalarLoop

from pymc_mdl.tensor.batched.performed import unchecked
from pymc_mdl.tensor.batched.program import Program
from pymc_mdl.tensor.batched.rules import Kernel, kernel_for

_MOST_STEPS = 2000
"""An entry that needs more steps gives NaN, instead of holding up its whole batch."""


@kernel_for.register(ScalarLoop)
def _scalar_loop(loop: Any, node: Apply) -> Kernel:
    step = Program(loop.outputs).bind(loop.inputs, {})
    carried = len(loop.outputs) - loop.is_while

    def kernel(*inputs: np.ndarray) -> Any:
        shape = np.broadcast_shapes(*(x.shape for x in inputs))
        steps, *values = (np.broadcast_to(x, shape).reshape(1, -1) for x in inputs)
        outputs = [x.copy() for x in values[:carried]]
        outputs += [np.zeros(steps.shape, dtype=bool)] * loop.is_while
        active = np.flatnonzero(steps > 0)
        values = [x[:, active] for x in values]
        for count in range(1, _MOST_STEPS + 1):
            if not active.size:
                break
            results = [np.broadcast_to(x, (1, active.size)) for x in step(*values)]
            values[:carried] = results[:carried]
            done = (steps[0, active] <= count) | (results[-1][0] if loop.is_while else False)
            if done.any():
                for output, result in zip(outputs, results, strict=True):
                    output[:, active[done]] = result[:, done]
                active, values = active[~done], [x[:, ~done] for x in values]
        for output in outputs:
            if output.dtype.kind == "f":
                output[:, active] = np.nan
        return [output.reshape(shape) for output in outputs]

    return unchecked(kernel)

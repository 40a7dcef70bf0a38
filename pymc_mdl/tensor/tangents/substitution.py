"""Replaces variables in a graph."""

from collections.abc import Mapping, Sequence

from pytensor.graph.basic import Apply, Variable
from pytensor.graph.traversal import toposort
from pytensor.tensor.random.op import RandomVariable


def substitute(outputs: Sequence[Variable], new: Mapping[Variable, Variable]) -> list[Variable]:
    """Rebuild only the nodes that depend on a replaced variable, and never the originals."""
    known = dict(new)
    for node in toposort(outputs, blockers=list(new)):
        if any(variable in known for variable in node.inputs):
            inputs = [known.get(variable, variable) for variable in node.inputs]
            rebuilt = _rebuilt(node, inputs)
            known |= {a: b for a, b in zip(node.outputs, rebuilt.outputs) if a not in new}  # noqa: B905
    return [known.get(output, output) for output in outputs]


def _rebuilt(node: Apply, inputs: list[Variable]) -> Apply:
    # A random variable would infer its static shape anew, which is most of the time of reading.
    if (
        isinstance(node.op, RandomVariable)
        and inputs[1] is node.inputs[1]
        and all(new.type == old.type for new, old in zip(inputs, node.inputs, strict=True))
    ):
        return Apply(node.op, inputs, [output.clone() for output in node.outputs])
    return node.clone_with_new_inputs(inputs, strict=False)

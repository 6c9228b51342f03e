"""Where a difference of rounding would not stay one.

A rewrite that reorders arithmetic changes last digits. Behind it, a step such as Floor or a comparison can turn that
into a whole unit, and a pole such as Log's into an infinity or a NaN. The search for those ends at an op that blends,
as no runtime promises the last digits of a weighted sum.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from extensions.ops.elementwise import Add, Pow, Sub, Sum
from extensions.ops.quantization import QuantizeLinear
from extensions.ops.reduce import ArgMax, ArgMin, TopK
from extensions.ops.softmax import FlatHardmax, Hardmax
from mo.graph.dtypes import is_float
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor

_STEPS, _POLES, _POLES_BEHIND_SUMS = range(3)  # What counts. Each includes those before it.
_STEPS_AND_QUANTIZERS = -1  # The others count no quantizer that follows a weighted sum.
_POLES_BEFORE_QUANTIZERS = -2  # Steps and poles, up to the next quantizer, even if that is spelled out.
_Question = tuple[Tensor, int]
_RANKING = ArgMax, ArgMin, TopK, Hardmax, FlatHardmax  # A last digit decides their ties.
_REACH = 64  # How many nodes upstream are looked at.


def reaches_step(tensor: Tensor) -> bool:
    """Whether its last digit can decide a comparison, a ranking, a rounding or a Cast to an integer."""
    return _answer((tensor, _STEPS))


def is_delicate(tensor: Tensor) -> bool:
    """Whether it reaches a step or a pole, and so must be computed as the source does."""
    return _answer((tensor, _POLES))


def is_delicate_before_quantizers(tensor: Tensor) -> bool:
    """The same, where a quantizer counts only if it often meets ties."""
    return _answer((tensor, _POLES_BEFORE_QUANTIZERS))


def shows_sign_of_zero(tensor: Tensor) -> bool:
    """Whether -0 in place of 0 may change more than the sign of a zero."""
    return is_float(tensor.dtype) and _answer((tensor, _POLES_BEHIND_SUMS))


def has_pole_at(node: Node, port: int) -> bool:
    """Whether the least change of that input can be a large one of the result."""
    if (op := node.definition) is None or not op.poles_at:
        return False
    return op.input_names[min(port, len(op.input_names) - 1)] in op.poles_at and not _is_polynomial(node)


def follows_blend(tensor: Tensor) -> bool:
    """Whether a weighted sum comes shortly before it, so that no runtime promises its last digits."""
    nodes = [tensor.node]
    for node in nodes:
        if node.definition is not None and node.definition.blends:
            return True
        nodes += [x.node for x in node.inputs[:_REACH] if x and len(nodes) < _REACH and x.node not in nodes]
    return False


def promise_ties(quantizer: Node) -> None:
    """Makes it count as a step though it follows a weighted sum, which outdates the answers so far."""
    quantizer.origin_or_self.notes.meets_ties = True
    quantizer.graph.context.memo.pop(_answer, None)


def is_exact_quantizer(node: Node, x: Tensor) -> bool:
    """Whether the last digits of its input are promised, and so are its codes at ties."""
    return node.origin_or_self.notes.meets_ties or not follows_blend(x)


def tolerate_rounding(node: Node) -> None:
    """Declines the rule that calls it, if the node's result is delicate, or known to its last digit."""
    if node.outputs[0].facts.value is not None or is_delicate(node.outputs[0]):
        raise Unknown


def tolerate_merged_constants(node: Node) -> None:
    """The same for a rule that merges constants. Round weights and scales often put a value on a quantizer's tie."""
    tolerate_rounding(node)
    if _answer((node.outputs[0], _STEPS_AND_QUANTIZERS)):
        raise Unknown


def _answer(question: _Question) -> bool:
    # An answer holds while the tensor has the same readers, since rewrites further down keep what is computed.
    known: dict[_Question, tuple[object, bool]] = question[0].node.graph.context.memo.setdefault(_answer, {})

    def recalled(asked: _Question) -> bool | None:
        readers, answer = known.get(asked, (None, None))
        return answer if readers == asked[0].consumers else None

    path: list[tuple[_Question | None, Iterator[_Question]]] = [(None, iter([question]))]
    while path:
        if (asked := next(path[-1][1], None)) is None:
            if done := path.pop()[0]:
                known[done] = dict(done[0].consumers), False
        elif (found := recalled(asked)) is None and not _is_read_sensitively(*asked):
            path.append((asked, _onward(*asked)))
        elif found is not False:
            known.update((each, (dict(each[0].consumers), True)) for each, _ in path if each)
            return True
    return False


def _readers(tensor: Tensor, concern: int) -> Iterable[tuple[Node, int]]:
    if concern != _POLES_BEFORE_QUANTIZERS:
        return tensor.consumers
    origins = ((edge, edge[0].origin_or_self) for edge in tensor.consumers)
    return (edge for edge, origin in origins if origin.definition is not QuantizeLinear or origin.notes.meets_ties)


def _is_read_sensitively(tensor: Tensor, concern: int) -> bool:
    for reader, port in _readers(tensor, concern):
        if reader.bodies() or (not reader.outputs and reader.graph.notes.is_body):
            return True
        if (op := reader.definition) is not None and op.input_names:
            role = op.input_names[min(port, len(op.input_names) - 1)]
            if role in op.jumps_at or op in _RANKING or (op.elementwise and not _float_results(reader)):
                return True
            if op is QuantizeLinear and (concern == _STEPS_AND_QUANTIZERS or is_exact_quantizer(reader, tensor)):
                return True
            if concern not in (_STEPS, _STEPS_AND_QUANTIZERS) and has_pole_at(reader, port):
                return True
    return False


def _onward(tensor: Tensor, concern: int) -> Iterator[_Question]:
    for reader, _ in _readers(tensor, concern):
        if reader.definition is None or not reader.definition.blends:
            left = _STEPS if concern == _POLES and _adds_data(reader) else concern
            yield from ((result, left) for result in _float_results(reader))


def _float_results(node: Node) -> list[Tensor]:
    return [result for result in node.outputs if result.facts.dtype is None or is_float(result.dtype)]


def _is_polynomial(node: Node) -> bool:
    exponent = node.input(1)
    if node.definition is not Pow or exponent is None or not exponent.is_constant:
        return False
    return bool(((exponent.value >= 0) & (exponent.value % 1 == 0)).all())


def _adds_data(node: Node) -> bool:
    """A sum of two computed tensors has no exact value at which a model could have aimed its epsilon."""
    return node.definition in (Add, Sub, Sum) and sum(bool(x and not x.is_constant) for x in node.inputs) > 1

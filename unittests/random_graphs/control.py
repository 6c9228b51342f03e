"""Steps that make bodies, sequences and optionals."""

from onnx import helper

from unittests.random_graphs import arithmetic, idioms, indices, layers, movement
from unittests.random_graphs.arithmetic import combine, operand
from unittests.random_graphs.draft import BOOL, F32, I64, Value, declared
from unittests.random_graphs.sizes import is_static, least, need, replaced

MAX_DEPTH = 2


def _continued(g, x):
    """A value like `x`, a few steps later."""
    y, count = x, len(g.values)
    for _ in range(g.pick(1, 2, 3, 0)):
        family = g.pick(arithmetic.ELEMENTWISE, arithmetic.STEPS, movement.STEPS, layers.STEPS, idioms.STEPS, STEPS)
        y = g.attempt(g.among(family), y) or y
    alike = [z for z in g.values[count:] if (z.dtype, z.shape) == (x.dtype, x.shape)]
    return alike[-1] if alike else x


def _graph(g, nodes, inputs, results):
    outputs = [g.op("Identity", result) for result in results]
    return helper.make_graph(nodes, g.name(), inputs, [declared(output) for output in outputs])


def _owner(g, op, inputs, results, **attributes):
    results = [g.noted(result._replace(name=g.name())) for result in results]
    g.add(op, inputs, [result.name for result in results], **attributes)
    kept = [result for result in results if g.chance(75)] or results[:1]
    g.values += kept
    return g.among(kept)


def _condition(g, x):
    if g.chance(50):
        return combine(g, g.pick("Equal", "Greater"), movement.size(g, g.among(x.shape)), g.constant(g.pick(0, 1, 2)))
    return operand(g, (), BOOL)


def branch(g, x):
    need(g.depth < MAX_DEPTH)
    condition, sources, bodies, results = _condition(g, x), [x, *g.pick([], [g.among(g.values)])], {}, []
    for role in "then_branch", "else_branch":
        with g.body() as nodes:
            results.append([_continued(g, source) for source in sources])
            bodies[role] = _graph(g, nodes, [], results[-1])
    pairs = zip(*results, strict=True)
    merged = [a._replace(bound=max(a.bound, b.bound), unit=min(a.unit, b.unit)) for a, b in pairs]
    return _owner(g, "If", [condition], merged, **bodies)


def squeeze_if_one(g, x):
    """PyTorch's `squeeze(dim)` of an open dimension, before an op that takes one rank only."""
    need(g.depth == 0 and g.opset >= 11)
    x = g.input((g.dim(), 3, 1))
    g.inputs[-1][0].type.tensor_type.shape.dim[2].Clear()
    condition, bodies = combine(g, "Equal", movement.gathered(g, movement.shape_of(g, x), [2], 0), g.constant(1)), {}
    with g.body() as nodes:
        bodies["then_branch"] = _graph(g, nodes, [], [y := g.op("Squeeze", x, axes=[2], shape=x.shape[:2])])
    with g.body() as nodes:
        bodies["else_branch"] = _graph(g, nodes, [], [x])
    y = _owner(g, "If", [condition], [y], **bodies)
    g.values.pop()
    return g.op("Gemm", y, g.weight((3, 2), F32, 0.25), shape=(y.shape[0], 2), unit=0)


def _formal(g, like):
    return g.noted(like._replace(name=g.name(), unit=0))


def _next_state(g, state):
    """It is kept small, and so are the errors in it, however many turns there are."""
    return combine(g, "Mul", g.op("Tanh", _continued(g, state), bound=1, unit=0), g.constant(0.5, F32))


def loop(g, x):
    need(g.depth < MAX_DEPTH and x.dtype == F32)
    trips, initial = g.pick(2, 3, 1, 0, g.dim()), [x, *g.pick([], [operand(g, x.shape, F32)])]
    turn, running = Value(g.name(), I64, (), 6, 1), Value(g.name(), BOOL, (), 1, 1)
    states, stops = [_formal(g, state) for state in initial], is_static(trips) and trips > 1 and g.chance(25)
    limit = indices.scalar_size(g, trips + 2 * stops)
    with g.body(turn, *states) as nodes:
        proceed = g.op("Less", turn, g.constant(trips - 1), dtype=BOOL) if stops else running
        results = [g.pick(_next_state, _next_state, lambda g, _: g.among(states))(g, state) for state in states]
        rows = [g.pick(turn, results[0], g.values[-1])] if least(trips) and g.chance(50) else []
        body = _graph(g, nodes, [declared(v) for v in (turn, running, *states)], [proceed, *results, *rows])
    bound = max(1, *(state.bound for state in states))
    outputs = [state._replace(bound=bound) for state in states] + [v._replace(shape=(trips, *v.shape)) for v in rows]
    return _owner(g, "Loop", [limit, g.constant(True, BOOL), *initial], outputs, body=body)


def scan(g, x):
    need(g.depth < MAX_DEPTH and g.opset >= 11 and x.dtype == F32 and x.is_filled)
    axis, out_axis = g.axis(x.rank), g.axis(x.rank)
    initial = operand(g, replaced(x.shape, axis), F32)
    state, row = _formal(g, initial), _formal(g, x._replace(shape=initial.shape))
    with g.body(state, row) as nodes:
        result = _next_state(g, combine(g, "Add", state, row))
        body = _graph(g, nodes, [declared(state), declared(row)], [result, result])
    stack = result._replace(shape=(*row.shape[:out_axis], x.shape[axis], *row.shape[out_axis:]))
    options = {"scan_input_axes": [axis], "scan_output_axes": [out_axis], "num_scan_inputs": 1}
    options |= {"scan_input_directions": [g.pick(0, 1)], "scan_output_directions": [g.pick(0, 1)]}
    return _owner(g, "Scan", [initial, x], [result, stack], body=body, **options)


def _container(g, op, inputs, like, **attributes):
    container = like._replace(name=g.name())
    g.add(op, inputs, [container.name], **attributes)
    return container


def sequence(g, x):
    need(g.opset >= 11 and x.dtype in (F32, I64))
    if g.chance(40):
        axis, keep = g.axis(x.rank), g.pick(0, 1)
        need(x.is_filled)
        count, element = x.shape[axis], x._replace(shape=replaced(x.shape, axis, *[1] * keep))
        listed = _container(g, "SplitToSequence", [x], x, axis=g.spelled(axis, x.rank), keepdims=keep)
    else:
        parts = [x, *(operand(g, x.shape, x.dtype) for _ in range(g.pick(1, 2)))]
        count, element = len(parts), x._replace(bound=max(y.bound for y in parts), unit=min(y.unit for y in parts))
        listed = _container(g, "SequenceConstruct", parts, x)
        for _ in range(g.pick(0, 1, 2)):
            position = [g.constant(g.among(range(-count, count)))] if g.chance(60) else []
            if count > 1 and g.chance(40):
                listed, count = _container(g, "SequenceErase", [listed, *position], x), count - 1
            else:
                listed, count = _container(g, "SequenceInsert", [listed, g.among(parts), *position], x), count + 1
    if g.chance(15):
        return _owner(g, "SequenceLength", [listed], [Value("", I64, (), 64, 1)])
    if g.chance(50):
        return _owner(g, "SequenceAt", [listed, g.constant(g.among(range(-least(count), least(count))))], [element])
    new_axis, shape = g.pick(0, 1), element.shape
    axis = g.axis(len(shape) + new_axis)
    shape = (*shape[:axis], count, *shape[axis:]) if new_axis else replaced(shape, axis, shape[axis] * count)
    options = {"axis": g.spelled(axis, len(shape)), "new_axis": new_axis}
    return _owner(g, "ConcatFromSequence", [listed], [element._replace(shape=shape)], **options)


def optional(g, x):
    need(15 <= g.opset < 28)  # ONNX Runtime has no later Optional.
    wrapped = _container(g, "Optional", [x], x)
    if g.chance(30):
        return _owner(g, "OptionalHasElement", [wrapped], [Value("", BOOL, (), 1, 1)])
    return _owner(g, "OptionalGetElement", [wrapped], [x])


STEPS = [branch, branch, branch, squeeze_if_one, loop, loop, loop, scan, sequence, sequence, optional]

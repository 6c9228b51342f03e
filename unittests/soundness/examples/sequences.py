"""Examples for the rules on sequences."""

import numpy as np

from unittests.soundness.examples.making import EXAMPLES, cut, mapped, position, simple


def listed(b, x):
    return b.SequenceConstruct(x, b.Neg(x), b.Abs(x))


def grown(b, x):
    """A sequence that a Loop makes longer."""
    body = b.subgraph()
    body.input("turn", np.int64, [])
    proceed = body.input("proceed", bool, [])
    so_far = body.input("so_far", (start := b.SequenceConstruct(x, x)).type)
    graph = body.graph(proceed, body.SequenceInsert(so_far, body.Neg(body.SequenceAt(so_far, -1))))
    return b.Loop(b.Add(position(b, x), 1), True, start, body=graph)


def appended(b, x):
    body = b.subgraph()
    turn, proceed = body.input("turn", np.int64, []), body.input("proceed", bool, [])
    so_far = body.input("so_far", (start := b.SequenceEmpty()).type)
    graph = body.graph(proceed, body.SequenceInsert(so_far, body.Add(x, body.Cast(turn, to=np.float32))))
    return b.Loop(b.Add(position(b, x), 2), True, start, body=graph)


def picked_in_branch(b, x, sequence):
    yes, no = b.subgraph(), b.subgraph()
    branches = {"then_branch": yes.graph(yes.SequenceAt(sequence, 1)), "else_branch": no.graph(no.Abs(x))}
    return b.If(b.Cast(position(b, x), to=bool), **branches)


EXAMPLES |= {
    "apply_sequence_edits": simple(lambda b, x: b.SequenceErase(b.SequenceInsert(listed(b, x), b.Exp(x), 1), 0), [3]),
    "pick_listed_element": simple(lambda b, x: b.SequenceAt(listed(b, x), 1), [3]),
    "count_elements": simple(lambda b, x: b.SequenceLength(listed(b, x)), [3]),
    "concat_listed_elements": simple(lambda b, x: b.ConcatFromSequence(listed(b, x), axis=0), [2, 3]),
    "stack_listed_elements": simple(lambda b, x: b.ConcatFromSequence(listed(b, x), axis=1, new_axis=1), [2, 3]),
    "gather_listed_element": simple(lambda b, x: b.SequenceAt(listed(b, x), position(b, x)), [3]),
    "split_without_sequence": simple(lambda b, x: b.SequenceAt(b.SplitToSequence(x), 1), [2, 3]),
    "cut_single_slices": simple(
        lambda b, x: b.ConcatFromSequence(
            b.SplitToSequence(x, b.ConstantOfShape(b.Shape(x, end=1), value=np.int64([1]))), axis=1
        ),
        ["n", 3],
    ),
    "gather_slice": simple(lambda b, x: b.SequenceAt(cut(b, x), 1), [2, 3]),
    "list_counted_parts": simple(lambda b, x: b.SequenceAt(b.SplitToSequence(x, [1, 2]), position(b, x)), [3, 2]),
    "gather_cut_element": simple(lambda b, x: b.SequenceAt(b.SplitToSequence(x), position(b, x)), ["n", 3]),
    "count_cut_elements": simple(lambda b, x: b.SequenceLength(cut(b, x)), ["n", 3]),
    "rejoin_cut_elements": simple(lambda b, x: b.ConcatFromSequence(cut(b, x), axis=1, new_axis=1), ["n", 3]),
    "unroll_sequence_map": simple(lambda b, x: mapped(b, x, listed(b, x)), [3], target_opset=13),
    "sequence_map_to_loop": simple(lambda b, x: mapped(b, x, cut(b, x)), ["n", 3], target_opset=13),
    "pack_cut_sequence": simple(lambda b, x: b.SequenceLength(b.SequenceErase(cut(b, x), position(b, x))), ["n", 3]),
    "insert_packed_element": simple(lambda b, x: b.SequenceAt(b.SequenceInsert(grown(b, x), b.Abs(x), 1), 1), [3]),
    "erase_packed_element": simple(lambda b, x: b.SequenceAt(b.SequenceErase(grown(b, x), 1), 1), [3]),
    "count_packed_elements": simple(lambda b, x: b.SequenceLength(grown(b, x)), [3]),
    "join_packed_elements": simple(lambda b, x: b.ConcatFromSequence(grown(b, x), axis=0), [3]),
    **dict.fromkeys(
        ["pass_sequences_packed", "pack_known_sequence", "slice_packed_element"],
        simple(lambda b, x: b.SequenceAt(grown(b, x), -1), [3]),
    ),
    "stack_appended_elements": simple(lambda b, x: b.ConcatFromSequence(appended(b, x), axis=0), [3]),
    "make_captured_containers_inside": simple(lambda b, x: picked_in_branch(b, x, listed(b, x)), [3]),
}

"""Breaks built-in rules in one place each, and counts how many `assert_sound` catches. Run it with `python -m`."""

import inspect
import sys
from collections import defaultdict
from types import ModuleType

from mo.utils.unittest import assert_sound
from mo.utils.unittest.soundness.search import NeverFired
from unittests.soundness.test_rules import arguments_for, registry

# The rule, a piece of its source, and what comes in its place.
MUTANTS = [
    ("merge_casts", " or not holds_exactly(middle, first)", ""),
    ("select_without_not", "opposite, if_false, if_true", "opposite, if_true, if_false"),
    ("absorb_negation", "x - y if", "y - x if"),
    ("drop_comparison_of_flag", "flag.dtype == BOOL", "True"),
    ("merge_clips", " or (lows and highs and max(lows) > min(highs))", ""),
    ("merge_clips", "max(lows, default", "min(lows, default"),
    ("merge_pads", " and _fill_bytes(node) == _fill_bytes(inner)", ""),
    ("merge_pads", "if not exact", "if False"),
    ("drop_neutral_operand", " or not _absorbs(x, operand)", ""),
    ("drop_decided_select", " and _absorbs(taken, condition)", ""),
    ("drop_empty_pad", " and _is_small_and_all(pads_end, 0)", ""),
    ("drop_gather_of_all", "indices.ints() ==", "sorted(indices.ints()) =="),
    ("drop_reduction_of_one", "if any(", "if all("),
    ("drop_infinite_clip", " and _is_small_and_all(high, np.inf)", ""),
    ("drop_reshape_to_same_shape", "data.shape == node.outputs[0].shape", "data.rank == node.outputs[0].rank"),
    ("transpose_of_ones_to_reshape", "moved == sorted(moved)", "True"),
    ("merge_slices", "_composed(cuts[axis], cut,", "_composed(cut, cuts[axis],"),
    ("merge_gathers", " or (along.item() - axis.item()) % x.rank", ""),
    ("split_of_concat", "if not _same_axis(concat, axis.item(), data.rank)", "if False"),
    ("slice_of_concat", "_same_axis(concat, span[0], data.rank)", "True"),
    ("rejoin_split", " and _same_axis(split, axis, whole.rank)", ""),
    ("gather_of_only_element", "index.shape or ", ""),
    ("unflatten_softmax", "flattening_is_moot(input, axis)", "True"),
    ("drop_resize_to_same_size", "node.outputs[0].shape == x.shape", "True"),
    ("fuse_matmul_and_add", " or not broadcasts_into(bias, product.outputs[0])", ""),
    ("fuse_gemm_and_add", ", beta=1.0", ""),
    ("fuse_scale_into_gemm_attributes", '["beta"] * factor', '["beta"]'),
    ("fuse_transposes_into_matmul", "transpose_a != (left is not a)", "left is not a"),
    ("fuse_affine_before_convolution", " or (affine.shifts and _is_padded(conv, x, w))", ""),
    ("fuse_pad_into_pool", "if value == 0 else", "if True else"),
    ("fuse_standardization", "axes != _axes(variance) or ", ""),
    ("fuse_bias_into_layer_normalization", "beta + shift", "beta - shift"),
    ("select_pad_fill", 'mode != "constant" or ', ""),
    ("arg_extreme_to_top_k", "is ops.ArgMax)", "is ops.ArgMin)"),
]


def broken(rule, old, new):
    source = inspect.getsource(rule.function)
    assert old in source, f"{rule.__name__} no longer has {old!r}"
    module = ModuleType(rule.__module__)
    vars(module).update(vars(sys.modules[rule.__module__]))
    exec(source.replace(old, new, 1), vars(module))
    return getattr(module, rule.__name__)


def main():
    rules, caught = {rule.__name__: rule for rule in registry().rules}, 0
    for name, old, new in MUTANTS:
        mutant, arguments = broken(rules[name], old, new), arguments_for(rules[name], defaultdict(list))
        assert_sound(rules[name], **arguments)  # Or a false alarm would count as a catch.
        try:
            assert_sound(mutant, **arguments)
        except NeverFired:
            print(f"never fired: {name}", flush=True)
        except AssertionError:
            caught += 1
        else:
            print(f"missed: {name}, with {new!r} for {old!r}", flush=True)
    print(f"{caught} of {len(MUTANTS)} caught")


if __name__ == "__main__":
    main()

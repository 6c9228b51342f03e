"""`assert_sound` on every built-in rule and lowering. A new one is covered without a change here."""

import pkgutil
from collections import defaultdict
from contextlib import suppress
from functools import cache
from importlib import import_module

import onnx
import pytest

from mo import Graph, pipeline
from mo.context import Context, Observer
from mo.front.onnx.mapping import Table
from mo.options import make_options
from mo.utils.error import Refusal
from mo.utils.unittest import assert_sound
from mo.utils.unittest.soundness.search import NeverFired
from unittests.conformance.cases import load_cases
from unittests.extensions.back import microsoft
from unittests.extensions.back.microsoft.runtime_ops import Case
from unittests.soundness.examples import EXAMPLES, UNCHECKED

TRIALS = 20


@cache
def registry():
    found = Context().registry
    found.load_all_formats()
    return found


class Snapshot(Observer):
    """The graph as a conversion first brings it to a rule, which may wait for forms that only other rules make."""

    def __init__(self, rule):
        self.rule, self.graph, self.taken = rule, None, None

    def after_read(self, graph):
        self.graph = graph

    def on_rewrite(self, rule, node, replacement):
        if rule is self.rule:
            self.taken = self.graph.clone()
            raise Refusal("the rest of the conversion is not needed")


@pytest.fixture(scope="module")
def cases_by_op(pytestconfig):
    """Models of one node with their inputs: ONNX's conformance cases, and ours of ONNX Runtime's operators."""
    published = load_cases(pytestconfig.cache.mkdir("onnx-cases")).values()
    cases = [(onnx.load_from_string(model), feed) for model, feed, _ in published]
    for entry in pkgutil.iter_modules(microsoft.__path__, f"{microsoft.__name__}."):
        marks = (x for test in vars(import_module(entry.name)).values() for x in getattr(test, "pytestmark", ()))
        listed = (case for mark in marks if mark.name == "parametrize" for case in mark.args[1])
        cases += [case.built(None) for case in listed if isinstance(case, Case)]
    found = defaultdict(list)
    for model, feed in cases:
        if len(model.graph.node) == 1 and sum(value.size for value in feed.values()) < 3000:
            node = model.graph.node[0]
            for row in Table(registry()).extractors(node.op_type, node.domain, model.opset_import[0].version)[:1]:
                found[row.op].append((model, feed))
    return found


def arguments_for(rule, cases_by_op):
    """The examples and options of `assert_sound`."""
    if rule.__name__ not in EXAMPLES:
        roots = dict.fromkeys(root.op for root in rule.patterns if rule.group == "lower")
        cases = [case for op in roots for case in cases_by_op[op]]
        return {"examples": cases[:: 1 + len(cases) // 6]}
    make, options = EXAMPLES[rule.__name__]
    model, inputs = made if isinstance(made := make(), tuple) else (made, {})
    if isinstance(model, Graph):
        return {"examples": [model]}
    context = Context(make_options(**options), registry())
    context.observers.append(snapshot := Snapshot(rule))
    with suppress(Refusal):
        pipeline.optimize(graph := pipeline.read(model, context))
        pipeline.lower(graph, "onnx" if "target_opset" in options else "ir")
    # A rule that moves consumers itself has done so by the time of the snapshot.
    return {"examples": [(each, inputs) for each in (snapshot.taken, model) if each is not None], **options}


@pytest.mark.parametrize("rule", [x for x in registry().rules if x.__name__ not in UNCHECKED], ids=lambda x: x.__name__)
def test_is_sound(rule, cases_by_op):
    try:
        assert_sound(rule, trials=TRIALS, **arguments_for(rule, cases_by_op))
    except NeverFired as error:
        pytest.fail(f"{error}\nFor a built-in rule, add that model to unittests/soundness/examples.", pytrace=False)


def test_the_tables_name_only_rules_that_exist():
    assert {*EXAMPLES, *UNCHECKED} <= {rule.__name__ for rule in registry().rules}

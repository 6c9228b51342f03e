"""Makes a conversion's `Context`, with the observers that its options ask for."""

from __future__ import annotations

from collections.abc import Sequence

from mo import formats
from mo.context import Context, is_named
from mo.graph.names import not_found
from mo.loading.registry import Extension, Registry
from mo.middle.rules import Rule
from mo.options import Options
from mo.utils.error import UsageError


def new_context(options: Options, earlier: Context | None = None, added: Sequence[Extension] = ()) -> Context:
    """`added` are the extensions that the earlier context lacks."""
    formats.output_format(options)  # Options that contradict each other fail before any work.
    registry = earlier.registry if earlier else None
    context = Context(options, Registry(added, registry) if added else registry)
    if earlier is not None:
        context.growth_allowance, context.notices = earlier.growth_allowance, earlier.notices
    _check_pass_names(context)
    for path in context.registry.unsearched_files():
        context.notice(f"{path} is not loaded, as mo does not search its folder. See docs/extending.md for those.")
    if options.why:
        from mo.seeing.why import Why

        followed = {each.rule: each for each in (earlier.observers if earlier else ()) if isinstance(each, Why)}
        context.observers += [followed.get(rule) or Why(rule) for rule in _rules_named(options.why, context.registry)]
    if options.check_graph:
        from mo.verify.invariants import GraphChecker

        context.observers.append(GraphChecker())
    if options.verify:
        from mo.verify.verifier import Verifier

        context.observers.append(Verifier(options))
    if options.dump_passes is not None:
        from mo.seeing.dumps import PassDumper

        context.observers.append(PassDumper(options.dump_passes))
    if options.report is not None:
        from mo.seeing.recording import Recorder

        begun = [each for each in (earlier.observers if earlier else ()) if isinstance(each, Recorder)]
        context.observers.append(begun[0].continued(options.report) if begun else Recorder(options.report))
    return context


def _rules_named(patterns: Sequence[str], registry: Registry) -> list[type[Rule]]:
    registry.load_all_formats()
    for pattern in patterns:
        if not any(is_named(rule, [pattern]) for rule in registry.rules):
            if any(is_named(step, [pattern]) for step in registry.passes):
                raise UsageError(f"--why explains rules, and {pattern} is a pass. --dump_passes shows what it did.")
            raise not_found("rule", pattern, (rule.__name__ for rule in registry.rules), "mo")
    return [rule for rule in registry.rules if is_named(rule, patterns)]


def _check_pass_names(context: Context) -> None:
    """Refuse a name in --enable_passes or --disable_passes that matches nothing."""
    options, registry = context.options, context.registry
    for pattern in (*options.enable_passes, *options.disable_passes):
        registry.load_all_formats()
        known = [*registry.passes, *registry.rules]
        if not any(is_named(step, [pattern]) for step in known):
            import difflib

            nearest = difflib.get_close_matches(pattern, [step.__name__ for step in known])
            hint = f"Did you mean {' or '.join(nearest)}?" if nearest else "--list_passes shows them all."
            raise UsageError(f"no pass or rule is named {pattern!r}. {hint}")

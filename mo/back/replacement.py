from mo.middle.pattern_match import PatternPass


class BackReplacementPattern(PatternPass):
    """A pass that knows the target: `graph.context.target`."""

    stage = "back"

from mo.middle.pattern_match import PatternPass


class MiddleReplacementPattern(PatternPass):
    """A pass over the inferred graph, the same for every target."""

    stage = "middle"

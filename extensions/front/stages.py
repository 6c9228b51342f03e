"""The built-in pass that closes the front stage."""

from mo.middle.rules import RulePass
from mo.passes import FrontFinish, placed


@placed(after=[FrontFinish])
class NormalizeForms(RulePass):
    """Turns what is left of the source format's own forms into internal ops."""

    stage, groups, required = "front", ("front",), True

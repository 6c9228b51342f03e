"""Help for testing rules and passes. Graphs made of dicts are in `mo.utils.unittest.graph`."""

from mo.utils.unittest.results import assert_keeps_results
from mo.utils.unittest.rewrites import assert_rewrites
from mo.utils.unittest.soundness.search import assert_sound

__all__ = ["assert_keeps_results", "assert_rewrites", "assert_sound"]

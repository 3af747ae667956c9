"""Pattern families and their linear operators."""

from cgi_rig.patterns.families import BASES, FAMILIES, make_patterns
from cgi_rig.patterns.operators import Operator, operator_for
from cgi_rig.patterns.stack import Patterns, as_patterns

__all__ = [
    "BASES",
    "FAMILIES",
    "Operator",
    "Patterns",
    "as_patterns",
    "make_patterns",
    "operator_for",
]

"""Causes: findings with the same agent, tool and problem, across runs and kinds."""

from loopsight.causes.totals import add_totals, cause_totals, rank_causes, rank_key
from loopsight.causes.wording import EXAMPLES, build_cause, reach_of, stakes_of

__all__ = [
    "EXAMPLES",
    "add_totals",
    "build_cause",
    "cause_totals",
    "rank_causes",
    "rank_key",
    "reach_of",
    "stakes_of",
]

"""The dashboard's charts, as Plotly figures. Each takes the result of one query.

They have no background and no title, so they suit a light page, a dark page and a notebook alike.
"""

from loopsight.figures.causes import cause_by_version, causes_by_cost
from loopsight.figures.comparison import changes
from loopsight.figures.runs import context_growth
from loopsight.figures.time import spend_over_time, waste_over_time

__all__ = [
    "cause_by_version",
    "causes_by_cost",
    "changes",
    "context_growth",
    "spend_over_time",
    "waste_over_time",
]

"""Did the fix work? Two sets of runs side by side, with a verdict. Importing this loads numpy."""

from loopsight.comparison.verdict import Sample, cause_change, compare_samples

__all__ = ["Sample", "cause_change", "compare_samples"]

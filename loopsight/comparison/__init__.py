"""Did the fix work? Two sets of runs side by side, with a verdict. Importing this loads numpy."""

from loopsight.comparison.sample import Moments, Sample
from loopsight.comparison.verdict import cause_change, compare_samples

__all__ = ["Moments", "Sample", "cause_change", "compare_samples"]

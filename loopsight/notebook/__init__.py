"""Runs as DataFrames, and a run that draws itself."""

from loopsight.notebook.drawing import run_html
from loopsight.notebook.traces import Traces

__all__ = ["Traces", "run_html"]

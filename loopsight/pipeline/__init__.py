"""From what a store has received to what it can report."""

from loopsight.pipeline.housekeeping import prune, worker_seen_at
from loopsight.pipeline.rounds import QUIET_SECONDS, Pipeline, drain

__all__ = ["QUIET_SECONDS", "Pipeline", "drain", "prune", "worker_seen_at"]

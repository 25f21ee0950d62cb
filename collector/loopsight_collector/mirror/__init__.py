"""Mirror finished runs into MLflow."""

from loopsight_collector.mirror.mirror import Mirror

__all__ = ["Mirror"]

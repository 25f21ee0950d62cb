"""Tell a webhook of a new cause, a regression or a high rate of waste."""

from loopsight_collector.alerts.alerts import Alerts, silence_known_causes

__all__ = ["Alerts", "silence_known_causes"]

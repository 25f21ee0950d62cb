"""The server: OTLP in, the query API out, and the workers behind them."""

from loopsight_collector.server import serve
from loopsight_collector.settings import Settings

__all__ = ["Settings", "serve"]

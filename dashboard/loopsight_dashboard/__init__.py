"""The dashboard. A page is a function of its address and of what `Queries` answers."""

from loopsight_dashboard.app import create_app

__all__ = ["create_app"]

"""The demo: a travel agent wastes iterations in version 1, and version 2 applies the fix."""

from loopsight_cli.demo.story import run_demo

__all__ = ["run_demo"]

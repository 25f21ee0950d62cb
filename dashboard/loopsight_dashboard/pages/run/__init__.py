"""One run, as a conversation, a waterfall or raw spans, with a drawer for the selected step."""

from loopsight_dashboard.pages.run.page import run_page

__all__ = ["run_page"]

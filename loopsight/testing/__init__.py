"""The `waste` fixture, which pytest finds by itself once Loopsight is installed."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from loopsight.testing.capture import Waste

__all__ = ["Waste", "waste"]


@pytest.fixture
def waste(pytestconfig: pytest.Config) -> "Iterator[Waste]":
    """Captures the test's OpenTelemetry spans. End with `waste.assert_none()`."""
    # Imported here, as every pytest run in the user's project loads this module.
    from loopsight.testing.capture import capturing

    with capturing(pytestconfig.rootpath) as capture:
        yield capture


def __getattr__(name: str) -> Any:
    if name != "Waste":
        raise AttributeError(f"module 'loopsight.testing' has no attribute {name!r}")
    from loopsight.testing.capture import Waste

    return Waste

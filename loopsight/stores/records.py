"""What goes into and comes out of a store."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class Parcel:
    """A run's place in an outbox."""

    topic: str
    run_id: str
    revision: int
    attempts: int
    """Failed deliveries since the run last changed."""
    strikes: int
    """Those of them that were the parcel's own fault."""

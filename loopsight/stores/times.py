"""Stores keep times as seconds since the epoch."""

from datetime import UTC, datetime, timedelta

LATEST_TIME = 9e9
"""In the year 2255. A later run is listed there, as its nanoseconds must fit in 63 bits."""

_EPOCH = datetime.fromtimestamp(0, UTC)


def to_seconds(moment: datetime) -> float:
    """A time without a zone is in UTC. One far outside the range of runs is drawn in to it."""
    aware = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return min(max(aware.timestamp(), 0.0), LATEST_TIME + 86_400)


def to_datetime(seconds: float) -> datetime:
    return _EPOCH + timedelta(seconds=seconds)

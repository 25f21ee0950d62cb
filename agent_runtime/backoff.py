"""How long to wait before trying again."""

import random
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

FIRST_DELAY = 0.5
LONGEST_DELAY = 30.0
# A provider that asks for longer is out of quota, and the caller should hear of it now.
LONGEST_RETRY_AFTER = 300.0


def backoff(attempt: int) -> float:
    """Seconds before retry number `attempt`. The jitter keeps many agents from retrying as one."""
    return min(FIRST_DELAY * 2.0 ** min(attempt - 1, 16), LONGEST_DELAY) * random.uniform(0.75, 1)


def parse_retry_after(header: str) -> float | None:
    """The seconds that a `Retry-After` header asks for, as a number or as a date."""
    try:
        return max(0.0, float(header))
    except ValueError:
        pass
    try:
        moment = parsedate_to_datetime(header)
    except ValueError:
        return None
    moment = moment.replace(tzinfo=moment.tzinfo or UTC)
    return max(0.0, (moment - datetime.now(UTC)).total_seconds())

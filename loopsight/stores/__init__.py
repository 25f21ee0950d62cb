"""Where traces and their analyses are kept: a SQLite file or a MongoDB database."""

import time
from collections.abc import Callable

from loopsight.errors import InputError
from loopsight.stores.interface import Store

__all__ = ["Store", "open_store"]


def open_store(
    location: str, *, create: bool = True, clock: Callable[[], float] = time.time
) -> Store:
    """Open a file path, `:memory:` or a MongoDB URL, and bring its format up to date.

    Raises `InputError`, and changes nothing, if what is there is not a store or is a newer one.
    """
    if location.startswith(("mongodb://", "mongodb+srv://")):
        from loopsight.stores.mongodb import MongoStore

        return MongoStore(location, create=create, clock=clock)
    if "://" in location:
        scheme = location.partition("://")[0]
        raise InputError(f"a store is a file path or a mongodb:// URL, not a {scheme}:// URL")

    from loopsight.stores.sqlite import SqliteStore

    return SqliteStore(location, create=create, clock=clock)

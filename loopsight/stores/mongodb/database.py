"""The connection, and the driver's faults as ours."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pymongo
from pymongo import MongoClient, WriteConcern
from pymongo.collection import Collection
from pymongo.errors import BulkWriteError, ConfigurationError, OperationFailure, PyMongoError
from pymongo.read_concern import ReadConcern

from loopsight.errors import InputError, UnavailableError
from loopsight.stores.mongodb.schema import Database, Document, migrate
from loopsight.text import clip

PROMPT_SECONDS = 5.0
"""For what an exporter waits on. It gives up after ten."""

_DEFAULT_DATABASE = "loopsight"
_TIMEOUTS = {"serverSelectionTimeoutMS": 3000, "connectTimeoutMS": 3000, "socketTimeoutMS": 60_000}
_DUPLICATE_KEY = 11000
_NEEDS_THE_DISK = 292
_NOT_ALLOWED = (13, 18)


def connect(url: str, *, create: bool) -> tuple[Database, str]:
    """The database, in today's format, and its name for people."""
    scheme, _, rest = url.partition("://")
    hosts = rest.rpartition("@")[2].partition("/")[0].partition("?")[0]
    timeouts = {name: ms for name, ms in _TIMEOUTS.items() if name.lower() not in url.lower()}
    try:
        client: MongoClient[Document] = MongoClient(url, **timeouts)  # type: ignore[arg-type]
        database = client.get_default_database(
            _DEFAULT_DATABASE,
            read_preference=pymongo.ReadPreference.PRIMARY,
            read_concern=ReadConcern("majority"),
        )
    except (ConfigurationError, ValueError, pymongo.errors.InvalidName) as error:
        # The driver quotes what it could not parse, which may be part of a password.
        detail = "check its form, and percent-encode the password" if "@" in url else error
        raise InputError(f"the MongoDB URL is not usable: {detail}") from None
    name = f"MongoDB {scheme}://{hosts}/{database.name}"
    try:
        with faults():
            try:
                database = database.with_options(write_concern=_durable(client))
                migrate(database, name, create=create)
            except OperationFailure as error:
                if error.code in _NOT_ALLOWED:
                    raise InputError(f"{name} refused the credentials: {_brief(error)}") from error
                raise
    except BaseException:
        client.close()
        raise
    return database, name


def _durable(client: MongoClient[Document]) -> WriteConcern:
    """Journalled on a majority, which for a standalone server is spelled 1.

    Asked for "majority", a standalone MongoDB 8 replies before its journal is written, and loses
    the write if it is killed just then (SERVER-139311).
    """
    hello = client.admin.command("hello")
    standalone = "setName" not in hello and hello.get("msg") != "isdbgrid"
    return WriteConcern(w=1 if standalone else "majority", j=True)


@contextmanager
def faults(seconds: float | None = None) -> Iterator[None]:
    try:
        with pymongo.timeout(seconds):
            yield
    except PyMongoError as error:
        raise UnavailableError(f"MongoDB: {_brief(error)}") from error


def aggregate(
    collection: Collection[Document], stages: Sequence[Document], **options: Any
) -> list[Document]:
    """In memory if it fits: being ready to use the disk costs 6 ms, and doubles each row's time."""
    try:
        return list(collection.aggregate(stages, allowDiskUse=False, **options))
    except OperationFailure as error:
        if error.code != _NEEDS_THE_DISK:
            raise
    return list(collection.aggregate(stages, allowDiskUse=True, **options))


def write_all(collection: Collection[Document], operations: Sequence[Any]) -> int:
    """Gives the number of documents that matched."""
    return collection.bulk_write(operations, ordered=False).matched_count if operations else 0


def upsert_unless_newer(collection: Collection[Document], upserts: Sequence[Any]) -> None:
    """Each filter has an id and a guard. Where the guard fails, the insert hits that id."""
    try:
        write_all(collection, upserts)
    except BulkWriteError as error:
        codes = {failure["code"] for failure in error.details["writeErrors"]}
        if codes != {_DUPLICATE_KEY} or error.details.get("writeConcernErrors"):
            raise


def _brief(error: PyMongoError) -> str:
    """Without the driver's dump of its state, or of the documents that it was writing."""
    if isinstance(error, BulkWriteError):
        failures = error.details["writeErrors"] or error.details["writeConcernErrors"]
        return clip(failures[0]["errmsg"], 200)
    text = str(error)
    for tail in (" (configured timeouts", ", Timeout:", ", full error"):
        text = text.partition(tail)[0]
    return clip(text, 200)

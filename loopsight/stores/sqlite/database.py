"""Connections to the file: one that writes, and as many as there are threads reading."""

import sqlite3
import threading
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orjson

from loopsight.errors import InputError, UnavailableError
from loopsight.stores.migrations import missing_migrations
from loopsight.stores.sqlite.schema import APPLICATION_ID, MIGRATIONS

Parameters = Sequence[Any] | Mapping[str, Any]

AMONG = "IN (SELECT value FROM json_each(?))"
"""With `listed`, a test against a list of any length."""

_WAIT_SECONDS = 2.5
"""For the other threads, and again for the other processes. An exporter gives up after ten."""

_PRAGMAS = (
    "synchronous = FULL",
    "secure_delete = ON",
    "wal_autocheckpoint = 5000",  # a large store changes many index pages, and each again and again
    "journal_size_limit = 32000000",
)


def listed(values: Collection[Any]) -> str:
    return orjson.dumps(list(values)).decode()


class Database:
    def __init__(self, location: str, *, create: bool) -> None:
        self.name = location
        self._in_memory = location == ":memory:"
        self._path = location if self._in_memory else _prepare_file(location, create=create)
        self._lock = threading.Lock()
        self._is_durable = True
        self._readers: list[sqlite3.Connection] = []
        with self._faults():
            self._writer = self._connect()
            try:
                self._migrate(create=create or self._in_memory)
            except BaseException:
                self._writer.close()
                raise

    def rows(self, sql: str, parameters: Parameters = ()) -> list[Any]:
        with self._reading() as connection:
            return connection.execute(sql, parameters).fetchall()

    def scalar(self, sql: str, parameters: Parameters = ()) -> Any:
        rows = self.rows(sql, parameters)
        return rows[0][0] if rows else None

    def change(self, sql: str, parameters: Parameters = ()) -> int:
        """Run one statement, and count the rows that it changed."""
        with self.transaction() as connection:
            return connection.execute(sql, parameters).rowcount

    @contextmanager
    def transaction(self, *, durable: bool = True) -> Iterator[sqlite3.Connection]:
        """One that is not `durable` spares ingest a wait for the disk, and a power cut may undo it.

        That suits only work that would then be done again.
        """
        with self._writing(durable=durable) as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    def shrink(self) -> bool:
        """Give free pages back to the file system and empty the log, unless a reader needs it."""
        with self._writing() as connection:
            connection.executescript("PRAGMA incremental_vacuum")
            is_busy, *_ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        return not is_busy

    def vacuum(self) -> None:
        with self._writing() as connection:
            connection.execute("VACUUM")

    def close(self) -> None:
        with self._lock:
            while self._readers:
                self._readers.pop().close()
            self._writer.close()

    @contextmanager
    def _writing(self, *, durable: bool = True) -> Iterator[sqlite3.Connection]:
        if not self._lock.acquire(timeout=_WAIT_SECONDS):
            raise UnavailableError(f"{self.name}: database is locked")
        try:
            with self._faults():
                if durable != self._is_durable:
                    self._writer.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
                    self._is_durable = durable
                yield self._writer
        finally:
            self._lock.release()

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        if self._in_memory:  # which only one connection can see
            with self._writing() as connection:
                yield connection
            return
        with self._faults():
            try:
                connection = self._readers.pop()
            except IndexError:
                connection = self._connect()
            try:
                yield connection
            finally:
                self._readers.append(connection)

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
            raise
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_NOTADB:
                raise InputError(f"{self.name} is not a Loopsight store") from error
            raise UnavailableError(f"{self.name}: {error}") from error

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(
            self._path, timeout=_WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )

    def _migrate(self, *, create: bool) -> None:
        connection = self._writer
        version = self._version()
        if not version and not create:
            raise InputError(f"{self.name} is not a Loopsight store")
        missing = missing_migrations(self.name, version, MIGRATIONS)
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")
        if not missing:
            return
        self._start_logging()
        with self.transaction():
            # Another process may have got here first.
            for reached, migration in missing_migrations(self.name, self._version(), MIGRATIONS):
                migration(connection)
                connection.execute(f"PRAGMA user_version = {reached}")
            connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")

    def _version(self) -> int:
        application, version, tables = self._writer.execute(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if application != APPLICATION_ID and (application or version or tables):
            raise InputError(f"{self.name} is another program's database, not a Loopsight store")
        return int(version)

    def _start_logging(self) -> None:
        # Unlike other statements, this one does not wait for a process that is doing the same.
        deadline = time.monotonic() + _WAIT_SECONDS
        while True:
            try:
                self._writer.executescript(
                    "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL"
                )
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)


def _prepare_file(location: str, *, create: bool) -> str:
    path = Path(location).expanduser().absolute()
    try:
        if path.is_dir():
            raise InputError(f"{location} is a folder, not a Loopsight store")
        if not path.exists():
            if not create:
                raise InputError(f"there is no store at {location}")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(mode=0o600)  # prompts are private
    except OSError as error:
        raise InputError(f"cannot make a store at {location}: {error.strerror}") from error
    return str(path)

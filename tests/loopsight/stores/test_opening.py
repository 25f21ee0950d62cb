"""Formats, foreign files, and databases that cannot answer."""

import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import pytest
from pymongo import MongoClient, monitoring

from loopsight.errors import InputError, UnavailableError
from loopsight.model import RunFilter
from loopsight.stores import open_store
from loopsight.stores.mongodb import schema as mongodb_schema
from loopsight.stores.sqlite import database as sqlite_database
from tests.support.exports import agent_run, agent_runs, run_id
from tests.support.programs import free_port, mongod, wait_until
from tests.support.stores import Rig, chunks_of, reports_of


@pytest.fixture
def file(tmp_path):
    return tmp_path / "loopsight.db"


def execute(file, sql):
    with closing(sqlite3.connect(file)) as connection:
        return connection.execute(sql).fetchall()


def contents(url):
    with MongoClient(url) as client:
        database = client.get_default_database()
        return {name: list(database[name].find()) for name in database.list_collection_names()}


def test_a_missing_store_is_made_only_when_asked(store_location, tmp_path):
    with pytest.raises(InputError, match="there is no store at"):
        open_store(store_location, create=False)
    assert list(tmp_path.iterdir()) == []


def test_many_may_make_one_store_at_once(store_location):
    with ThreadPoolExecutor(4) as pool:
        rigs = list(pool.map(Rig, [store_location] * 4))
    for number, rig in enumerate(rigs):
        rig.add(agent_run(number))
    assert rigs[0].queries.stats().runs == 4
    for rig in rigs:
        rig.close()


def test_a_new_file_is_private_and_its_folder_is_made(tmp_path):
    file = tmp_path / "new ?folder#" / "天.db"
    open_store(str(file)).close()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda file: file.write_text("my notes\n" * 100), "is not a Loopsight store"),
        (lambda file: file.write_text("{}"), "is not a Loopsight store"),
        (lambda file: execute(file, "CREATE TABLE spans (id)"), "another program's database"),
        (
            lambda file: open_store(str(file)).close() or execute(file, "PRAGMA user_version = 99"),
            "is in format 99.*upgrade Loopsight",
        ),
    ],
)
def test_a_foreign_or_newer_file_is_refused_untouched(file, spoil, message):
    spoil(file)
    before = file.read_bytes()

    with pytest.raises(InputError, match=message):
        open_store(str(file))

    assert file.read_bytes() == before
    assert list(file.parent.iterdir()) == [file]


@pytest.mark.integration
@pytest.mark.parametrize(
    ("collection", "message"), [("runs", "another program's"), ("format", "is in format 99")]
)
def test_a_foreign_or_newer_database_is_refused_untouched(mongodb_url, collection, message):
    with MongoClient(mongodb_url) as client:
        client.get_default_database()[collection].insert_one({"_id": "loopsight", "version": 99})
    before = contents(mongodb_url)

    with pytest.raises(InputError, match=message):
        open_store(mongodb_url)

    assert contents(mongodb_url) == before


def test_a_later_migration_runs_once_on_an_older_file_or_not_at_all(file, monkeypatch):
    with closing(Rig(str(file))) as rig:
        rig.add(agent_run(1))
    today = sqlite_database.MIGRATIONS

    def later(connection):
        connection.execute("ALTER TABLE runs ADD COLUMN later")

    def faulty(connection):
        later(connection)
        connection.execute("NONSENSE")

    monkeypatch.setattr(sqlite_database, "MIGRATIONS", (*today, faulty))
    with pytest.raises(UnavailableError):
        open_store(str(file))
    monkeypatch.setattr(sqlite_database, "MIGRATIONS", (*today, later))
    for _ in range(2):
        open_store(str(file)).close()

    assert execute(file, "SELECT later FROM runs") == [(None,)]
    assert execute(file, "PRAGMA user_version") == [(len(today) + 1,)]


@pytest.mark.integration
def test_a_later_migration_runs_once_on_an_older_database(mongodb_url, monkeypatch):
    open_store(mongodb_url).close()
    migrated = []
    monkeypatch.setattr(mongodb_schema, "MIGRATIONS", (*mongodb_schema.MIGRATIONS, migrated.append))
    for _ in range(2):
        open_store(mongodb_url).close()
    assert len(migrated) == 1


@pytest.mark.parametrize(
    "location",
    ["postgres://me:hunter2@127.0.0.1/db", "mongodb://me:hun@ter2@127.0.0.1/db", "mongodb://", "."],
)
def test_an_unusable_location_is_refused_without_its_password(location):
    with pytest.raises(InputError) as refusal:
        open_store(location)
    assert "ter2" not in str(refusal.value)


@pytest.mark.integration
def test_wrong_credentials_are_named_as_such_and_not_repeated(mongodb_url):
    with pytest.raises(InputError, match="refused the credentials") as refusal:
        open_store(mongodb_url.replace("//", "//me:hunter2@"))
    assert "hunter2" not in str(refusal.value)


def test_deleted_text_is_gone_from_the_files(file):
    rig = Rig(str(file))
    rig.add(agent_runs(range(20)) + agent_run(99, question="zyxwvutsr", agent="qponmlkji"))
    doomed = run_id(agent_run(99))
    [chunk], listed = rig.store.traces.load([doomed])[doomed], rig.store.runs.get(doomed)
    traces = [b"yxwvutsr", b"ponmlkji", chunk.packed[100:140], listed.summary[50:90]]

    def found():
        stored = b"".join(path.read_bytes() for path in file.parent.iterdir())
        return [trace in stored for trace in traces]

    assert all(found())
    assert rig.queries.delete(RunFilter(search="zyxwvutsr")) == 1
    assert not any(found())
    rig.close()


def test_a_locked_file_is_unavailable_for_writing_and_still_readable(file, monkeypatch):
    monkeypatch.setattr(sqlite_database, "_WAIT_SECONDS", 0.1)
    with closing(Rig(str(file))) as rig, closing(sqlite3.connect(file)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(UnavailableError, match="locked"):
            rig.receive(agent_run(1))
        assert rig.queries.stats().pending == 0

        other.rollback()
        rig.add(agent_run(1))
        assert rig.queries.stats().runs == 1


def test_received_spans_wait_for_the_disk_though_an_analysis_does_not(file):
    with closing(Rig(str(file))) as rig:

        def waits_for_the_disk():
            return rig.store._database._writer.execute("PRAGMA synchronous").fetchone() == (2,)

        rig.receive(agent_run(1))
        assert rig.store.queue.claim()
        assert not waits_for_the_disk()
        rig.receive(agent_run(2))
        assert waits_for_the_disk()


def test_a_full_disk_is_unavailable_and_keeps_nothing_of_the_request(file):
    with closing(Rig(str(file))) as rig:
        rig.store._database.change("PRAGMA max_page_count = 1")
        with pytest.raises(UnavailableError, match="full"):
            rig.receive(agent_runs(range(100)))

        rig.store._database.change("PRAGMA max_page_count = 1000000")
        rig.add(agent_run(1))
        assert rig.reports() == reports_of(agent_run(1))


@pytest.mark.integration
def test_a_stopped_mongod_is_unavailable_until_it_is_back(tmp_path):
    port = free_port()
    url = f"mongodb://127.0.0.1:{port}/loopsight?serverSelectionTimeoutMS=300"
    with mongod(tmp_path, port) as process:
        rig = Rig(url)
        rig.receive(agent_run(1))
        process.kill()

    asks = [rig.work, rig.reports, rig.queries.status, lambda: rig.receive(agent_run(2))]
    asks += [
        rig.store.queue.backlog,
        lambda: open_store(url),
        lambda: rig.store.outbox.take("a", 1),
    ]
    with ThreadPoolExecutor(len(asks)) as pool:
        errors = [asked.exception() for asked in [pool.submit(ask) for ask in asks]]
    assert all(isinstance(error, UnavailableError) for error in errors)

    with mongod(tmp_path, port), closing(rig):
        rig.add(agent_run(2))
        assert rig.reports() == reports_of(agent_runs([1, 2]))


@pytest.mark.integration
def test_a_standalone_mongod_that_is_killed_at_once_has_all_that_it_acknowledged(tmp_path):
    port, requests = free_port(), [chunks_of(agent_run(number)) for number in range(15)]
    url = f"mongodb://127.0.0.1:{port}/loopsight?w=majority"
    for sent in (0, 5, 10, 15):
        with mongod(tmp_path, port) as process:
            store = open_store(url)
            assert store.queue.backlog() == len(list(store.traces.scan())) == sent
            for chunks in requests[sent : sent + 5]:
                store.traces.append(chunks)
            process.kill()
        store.close()


@pytest.fixture
def replica_set_url(tmp_path):
    port = free_port()
    with mongod(tmp_path, port, "--replSet", "set") as process:
        with MongoClient("127.0.0.1", port, directConnection=True) as client:
            members = [{"_id": 0, "host": f"127.0.0.1:{port}"}]
            client.admin.command("replSetInitiate", {"_id": "set", "members": members})
            wait_until(lambda: client.admin.command("hello")["isWritablePrimary"])
        yield f"mongodb://127.0.0.1:{port}/loopsight"
        process.kill()


@pytest.mark.integration
def test_every_write_is_journalled_on_a_majority_whatever_the_url_says(
    replica_set_url, monkeypatch
):
    concerns = []

    class Listener(monitoring.CommandListener):
        def started(self, event):
            if event.command_name in ("insert", "update", "delete"):
                concerns.append(event.command.get("writeConcern"))

        succeeded = failed = lambda self, event: None

    client = partial(MongoClient, event_listeners=[Listener()])
    monkeypatch.setattr("loopsight.stores.mongodb.database.MongoClient", client)
    with closing(Rig(f"{replica_set_url}?w=1&journal=false")) as rig:
        rig.add(agent_run(1))
        rig.queries.delete_run(run_id(agent_run(1)))

    assert len(concerns) > 10
    assert all(concern == {"w": "majority", "j": True} for concern in concerns)

"""Reports must come out exact wherever a process dies or stalls."""

import itertools
import random
import subprocess
import sys
import time
from contextlib import closing, suppress
from datetime import timedelta

import pytest
from pymongo import MongoClient
from pymongo.collection import Collection

from loopsight.pipeline import Pipeline, prune
from loopsight.stores import spaces
from tests.support.exports import agent_run, run_id
from tests.support.leftovers import store_bytes
from tests.support.programs import wait_until
from tests.support.stores import A_LEASE, Death, Rig, lone_calls, reports_of

pytestmark = pytest.mark.integration

WORKER = """
import sys
from loopsight.analysis.analyzer import Analyzer
from loopsight.pipeline import Pipeline
from loopsight.stores import open_store, schedule

schedule._BATCH_BYTES = 20_000
store = open_store(sys.argv[1])
pipeline = Pipeline(store, Analyzer())
while True:
    pipeline.keep_house()
    pipeline.analyze_due() or store.queue.reanalyze()
    print(flush=True)
"""


def test_totals_are_exact_after_several_workers_are_killed_again_and_again(rig):
    rng, requests = random.Random(1), []
    for turn in range(4):
        spans = [span for n in range(15) for span in agent_run(15 * turn + n, failures=n % 3)]
        requests.append(spans := spans + lone_calls(100 + turn, failures=1))
        command = [sys.executable, "-c", WORKER, rig.location]
        workers = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]
        try:
            for worker in workers:
                assert worker.stdout.readline()
            shuffled = rng.sample(spans, len(spans))
            for start in range(0, len(spans), 10):
                rig.now = time.time()
                rig.receive(shuffled[start : start + 10])
                time.sleep(rng.random() / 20)
        finally:
            for worker in workers:
                worker.kill()
                worker.communicate()

    wait_until(lambda: not rig.work(after=A_LEASE))
    assert rig.queries.status().failed_analyses == 0
    assert rig.reports() == reports_of(*requests)


class Writes:
    """Interrupts the nth write to MongoDB: halfway through a bulk write, or before any other."""

    def __init__(self, monkeypatch):
        self.countdown, self.interruption = 0, None
        for name in ("update_one", "update_many", "delete_many", "bulk_write"):
            monkeypatch.setattr(Collection, name, self.watch(getattr(Collection, name)))

    def watch(self, write):
        def watched(collection, first, *others, **options):
            self.countdown -= 1
            if self.countdown == 0:
                if self.interruption is die and isinstance(first, list) and first[1:]:
                    write(collection, first[: len(first) // 2], *others, **options)
                self.interruption()
            return write(collection, first, *others, **options)

        return watched


def die():
    raise Death


@pytest.fixture
def at_every_write(mongodb_url, monkeypatch):
    """Gives a rig on which `act` was interrupted, once for each write that it makes."""
    writes = Writes(monkeypatch)

    def trials(prepare, act, interruption):
        with closing(Rig(mongodb_url)) as rig, MongoClient(mongodb_url) as client:
            rig.store.values.put(spaces.TOPICS, "mlflow", "on")
            for nth in itertools.count(1):
                for name in ("chunks", "traces", "runs", "tallies", "parcels"):
                    client.get_default_database()[name].delete_many({})
                prepare(rig)
                rig.now += 3
                writes.countdown = nth
                writes.interruption = die if interruption is die else lambda: interruption(rig)
                with suppress(Death):
                    act(rig)
                if writes.countdown > 0:
                    writes.countdown = 0
                    assert nth > 2
                    return
                rig.work(after=A_LEASE)
                rig.work(after=A_LEASE)
                yield rig

    return trials


FIRST, SECOND, CALLS = agent_run(1, failures=2), agent_run(2, failures=1), lone_calls(3, failures=1)


def half_analysed(rig):
    rig.add(FIRST[:3] + CALLS[:1])
    rig.receive(FIRST[3:] + SECOND + CALLS[1:])


def one_round(rig):
    Pipeline(rig.store, rig.analyzer).analyze_due()


def delete_all(rig):
    rig.store.traces.delete([*rig.run_ids(), run_id(SECOND)])


def take_over(rig):
    rig.receive(SECOND)
    rig.work(after=A_LEASE)


@pytest.mark.parametrize("interruption", [die, take_over])
def test_a_worker_may_die_or_stall_at_any_write(at_every_write, interruption):
    expected = reports_of(FIRST + SECOND + CALLS)
    for rig in at_every_write(half_analysed, one_round, interruption):
        assert rig.reports() == expected
        assert rig.store.outbox.state("mlflow").waiting == 3


def test_no_run_leaves_the_outbox_before_it_is_in_the_totals(at_every_write):
    seen = []

    def take(rig):
        taken = rig.store.outbox.take("mlflow", 10, lease_seconds=0)
        seen.append((len(taken), rig.queries.stats().runs))

    for rig in at_every_write(lambda rig: rig.receive(FIRST), one_round, take):
        assert [entry.run_id for entry in rig.store.outbox.take("mlflow", 10)] == [run_id(FIRST)]
    assert all(taken <= counted for taken, counted in seen)


@pytest.mark.parametrize("stall", [0, A_LEASE])
def test_a_deletion_may_come_at_any_write_of_a_worker(at_every_write, stall):
    def prepare(rig):
        rig.add(FIRST[:3])
        rig.receive(FIRST[3:] + SECOND)

    def delete(rig):
        rig.now += stall
        delete_all(rig)

    for rig in at_every_write(prepare, one_round, delete):
        assert rig.reports() == reports_of()
        assert rig.store.traces.load([run_id(FIRST), run_id(SECOND)]) == {}
        assert rig.store.outbox.state("mlflow").waiting == 0


def test_a_deletion_that_dies_is_either_not_begun_or_finished_by_a_worker(at_every_write):
    spans = FIRST + SECOND + CALLS
    outcomes = [
        (rig.reports(), len(list(rig.store.traces.scan())))
        for rig in at_every_write(lambda rig: rig.add(spans), delete_all, die)
    ]
    assert outcomes[0] == (reports_of(spans), 5)
    assert all(outcome == (reports_of(), 0) for outcome in outcomes[1:])


def test_what_a_dying_collector_left_is_mended_by_a_retry_or_pruned(at_every_write):
    def receive(rig):
        rig.receive(FIRST + SECOND)

    for rig in at_every_write(lambda _: None, receive, die):
        rig.add(FIRST)
        assert run_id(FIRST) in rig.run_ids()
        rig.now += 86_400
        prune(rig.store, timedelta(hours=1))
        assert rig.store.traces.load([run_id(FIRST), run_id(SECOND)]) == {}


def test_death_at_any_write_of_an_expiry_keeps_the_figures_and_no_text(at_every_write):
    def expiring(rig):
        rig.add(FIRST + CALLS)
        rig.store.queue.expire(rig.run_ids())

    whole = reports_of(FIRST, CALLS)
    for rig in at_every_write(expiring, one_round, die):
        found = rig.reports()
        assert (found["stats"], found["totals"]) == (whole["stats"], whole["totals"])
        assert [run.content_expired for run in found["runs"]] == [True, True]
        assert b"rain in rome" not in store_bytes(rig.location)

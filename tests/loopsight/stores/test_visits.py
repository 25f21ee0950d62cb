"""Reports under a filter that tallies are not kept by."""

import random
from contextlib import closing
from dataclasses import replace
from unittest.mock import Mock

import pytest

from loopsight.model import RunFilter
from loopsight.queries.stored.visits import sharing_visits
from loopsight.stores.mongodb.database import aggregate, connect
from loopsight.stores.times import to_datetime
from tests.support.pages import draw, text_of
from tests.support.stores import Rig, run_at

START = 1_750_000_000
FOUND = RunFilter(search="rome")
QUESTIONS = ("totals", "causes", "bill", "timeline", "versions", "tools", "models", "blind_spots")


@pytest.fixture
def filled(rig):
    for number in range(1, 13):
        options = {"tool": "hotels"} if number % 5 < 2 else {}
        root = {"loopsight.label.parity": number % 2}
        spans = run_at(number, START + 1000 * number, failures=number % 3, root=root, **options)
        rig.receive(spans, version=str(number // 7))
    rig.work()
    return rig


def test_questions_that_share_visits_get_the_answers_that_each_gets_alone(filled):
    queries, rng = filled.queries, random.Random(1)
    narrowings = {
        "agent": "travel",
        "version": "1",
        "environment": "nowhere",
        "label": "parity=1",
        "since": to_datetime(START + 2500),
        "until": to_datetime(START + 9500),
        "cause_id": queries.causes(FOUND)[0].id,
    }
    filters = [FOUND, *(replace(FOUND, **{name: value}) for name, value in narrowings.items())]
    filters += [replace(FOUND, agent="another"), RunFilter(since=narrowings["since"])]
    asked = [(name, where) for name in QUESTIONS for where in filters]
    alone = {(name, where): getattr(queries, name)(where) for name, where in asked}
    assert len({alone["totals", where].runs for where in filters}) > 4

    for first in filters:
        with sharing_visits():
            queries.causes(first)
            for name, where in rng.sample(asked, 25):
                assert getattr(queries, name)(where) == alone[name, where], (first, name, where)


@pytest.mark.parametrize("path", ["/", "/bill", "/tools"])
def test_a_page_visits_its_runs_once(filled, monkeypatch, path):
    visit = Mock(wraps=filled.store.runs.contributions)
    monkeypatch.setattr(filled.store.runs, "contributions", visit)
    assert "hotels" in text_of(draw(filled.queries, f"{path}?q=rome"))
    assert visit.call_count == 1


def test_a_visit_serves_neither_another_store_nor_a_later_question(filled):
    with closing(Rig(":memory:")) as empty, sharing_visits():
        causes = filled.queries.causes(FOUND)
        assert empty.queries.causes(FOUND) == []
    filled.add(run_at(13, START, failures=1, tool="flights"))
    assert len(filled.queries.causes(FOUND)) == len(causes) + 1


@pytest.mark.integration
def test_groups_that_pass_mongodbs_limit_on_memory_are_summed(mongodb_url):
    database, _ = connect(mongodb_url, create=True)
    with database.client:
        database.texts.insert_one({"numbers": list(range(1200))})
        wide = {"$group": {"_id": "$numbers", "text": {"$first": "x" * 100_000}}}
        stages = [{"$unwind": "$numbers"}, wide, {"$match": {"text": {"$gt": ""}}}, {"$count": "n"}]
        assert aggregate(database.texts, stages) == [{"n": 1200}]

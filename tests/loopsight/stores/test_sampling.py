from collections import Counter
from unittest.mock import Mock

import pytest

from loopsight.model import RunFilter, Scope
from loopsight.queries.stored import samples
from loopsight.stores import rows
from loopsight.stores.sampling import sample, sampling_terms
from tests.support.exports import agent_runs


def test_each_term_keeps_a_quarter_of_the_runs_even_if_their_ids_count_up():
    ids = [f"{number:032x}" for number in range(16_000)]
    for some in (ids[:8000], ids[::2]):
        runs = Counter(term for run_id in some for term in sampling_terms(run_id))
        shares = [number / len(some) for _, number in runs.most_common(3)]
        assert shares == pytest.approx([1 / 4, 1 / 16, 1 / 64], rel=0.3)  # 3 sigma of the last


def test_a_verdict_lists_only_some_runs_of_a_large_side(rig, monkeypatch):
    monkeypatch.setattr(samples, "MOST_RUNS", 8)
    rig.add(agent_runs(range(1, 61)), version="1")
    rig.add(agent_runs(range(61, 66)), version="2")
    listed, ids = [], rig.store.runs.ids
    monkeypatch.setattr(
        rig.store.runs, "ids", lambda where: listed.append(ids(where)) or listed[-1]
    )

    comparison = rig.queries.compare(Scope(version="1"), Scope(version="2"))

    assert "from a random 8 of the 60 runs before" in " ".join(comparison.notes)
    assert max(map(len, listed)) < 30
    assert set(listed[0]) < set(rig.run_ids(version="1"))


def test_a_sample_is_full_even_if_too_few_runs_have_the_term(rig, monkeypatch):
    monkeypatch.setattr(rows, "sampling_terms", Mock(return_value=[]))
    rig.add(agent_runs(range(1, 21)))
    assert len(sample(rig.store.runs, rows.select(RunFilter()), 3, out_of=20)) == 3

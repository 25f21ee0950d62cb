"""The same work, exported again under other ids, is one run."""

from itertools import permutations

import pytest

from tests.support.exports import agent_run, pairs, run_id
from tests.support.stores import ALL, reports_of


def export(number):
    """The same run each time, but for its trace id."""
    spans = agent_run(1, failures=1)
    for position, span in enumerate(spans):
        span.trace_id = number.to_bytes(16)
        if span.name.startswith("chat"):
            span.attributes.extend(pairs({"gen_ai.response.id": f"chatcmpl-Xq7RkP2mVt{position}"}))
    return spans


FIRST, SECOND = export(1), export(2)
ONCE = reports_of(FIRST)["totals"]


@pytest.mark.parametrize("order", list(permutations([FIRST[:3], FIRST[3:], SECOND])))
def test_copies_are_paid_once_in_any_order_and_are_deleted_together(rig, order):
    for spans in order:
        rig.add(spans)
    [kept] = rig.run_ids()
    rig.store.queue.reanalyze()
    rig.work()
    assert (rig.run_ids(), rig.queries.totals(ALL)) == ([kept], ONCE)

    rig.queries.delete_run(kept)
    assert list(rig.store.traces.scan()) == []
    rig.add(export(3))
    assert rig.queries.totals(ALL) == ONCE


def test_copies_in_one_batch_are_one_run_and_every_span_is_kept(rig):
    rig.add(SECOND + FIRST)
    assert (rig.run_ids(), rig.queries.stats().spans) == ([run_id(FIRST)], 2 * len(FIRST))


def test_a_copy_that_goes_on_becomes_a_run_and_outlives_its_original(rig):
    rig.add(FIRST[:2])
    rig.add(SECOND[:2])
    assert rig.run_ids() == [run_id(FIRST)]

    rig.add(SECOND[2:])
    rig.queries.delete_run(run_id(FIRST))
    assert rig.run_ids() == [run_id(SECOND)]

"""Runs and tallies.

A run's sort key, stored as `place`, is its time in nanoseconds, made unique. It is also its row
in the search index, which can so give the newest matches of any filter without reading the others.
"""

from collections.abc import Collection, Mapping, Sequence
from sqlite3 import Connection
from typing import Any

import orjson

from loopsight.model import RunOrder, Scope
from loopsight.model.breakdowns import LABEL
from loopsight.stores.measures import RUN_MEASURES, Amounts
from loopsight.stores.records import Cursor, Grouping, GroupKey, ListedRun, RunRow, Selection
from loopsight.stores.rows import order_measure
from loopsight.stores.sqlite.database import AMONG, Database, listed
from loopsight.stores.sqlite.ledger import LEDGER_JOIN, LEDGER_SUMS, insert_ledgers, remove_ledgers
from loopsight.stores.tallies import (
    MEASURES_OF,
    SCOPE_FIELDS,
    TALLY_MEASURES,
    Tally,
    TallyField,
    TallyKey,
    TallyKind,
    TallySum,
    fixed_fields,
    net_changes,
    time_bounds,
)
from loopsight.stores.terms import SEPARATOR, tag

_KEYS_A_MICROSECOND = 1000
_LAST_SORT_KEY = 2**63 - 1

_LEAD_AGENT = f"substr(agent, 1, instr(agent || '{SEPARATOR}', '{SEPARATOR}') - 1)"
_HAS_AGENT = f"instr('{SEPARATOR}' || agent || '{SEPARATOR}', '{SEPARATOR}' || ? || '{SEPARATOR}')"
_RUN_SUMS = {measure: f"total({measure})" for measure in RUN_MEASURES}
_DIMENSION_COLUMNS = (*SCOPE_FIELDS, "session", "user")

_INSERT_RUN = f"""
    INSERT INTO runs (place, id, labels, scores, {", ".join(_DIMENSION_COLUMNS + RUN_MEASURES)})
    VALUES (?, ?, ?, ?{", ?" * len(_DIMENSION_COLUMNS + RUN_MEASURES)})
"""
_ADD_TO_TALLY = f"""
    INSERT INTO tallies (earliest, latest, {", ".join(TallyKey._fields + TALLY_MEASURES)})
    VALUES (?, ?{", ?" * len(TallyKey._fields + TALLY_MEASURES)})
    ON CONFLICT DO UPDATE SET
        earliest = min(earliest, excluded.earliest), latest = max(latest, excluded.latest),
        {", ".join(f"{measure} = {measure} + excluded.{measure}" for measure in TALLY_MEASURES)}
"""


class SqliteRuns:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, run_id: str) -> ListedRun | None:
        return next(iter(self.among([run_id])), None)

    def among(self, run_ids: Collection[str]) -> list[ListedRun]:
        rows = self._database.rows(
            "SELECT place, summary, findings FROM runs JOIN run_texts USING (id)"
            f" WHERE id {AMONG} ORDER BY place DESC",
            [listed(run_ids)],
        )
        return [ListedRun(Cursor(0, sort_key), *texts) for sort_key, *texts in rows]

    def page(
        self,
        selection: Selection,
        *,
        limit: int,
        order: RunOrder = "started_at",
        descending: bool = True,
        after: Cursor | None = None,
    ) -> list[ListedRun]:
        source, sort_key, parameters = _selected(selection)
        measure = order_measure(order)
        keys = [measure, sort_key] if measure else [sort_key]
        if after:
            beyond = ("<" if descending else ">") + "=" * after.inclusive
            source += f" AND ({', '.join(keys)}) {beyond} "
            source += "(?, ?)" if measure else "?"
            parameters += [after.value, min(after.sort_key, _LAST_SORT_KEY)][-len(keys) :]
        direction = "DESC" if descending else "ASC"
        rows = self._database.rows(
            f"""
            SELECT value, place, summary, findings FROM (
                SELECT {measure or 0} AS value, place, id FROM {source}
                ORDER BY {", ".join(f"{key} {direction}" for key in keys)} LIMIT ?
            ) CROSS JOIN run_texts USING (id) ORDER BY value {direction}, place {direction}
            """,
            [*parameters, limit],
        )
        return [ListedRun(Cursor(value, key), *texts) for value, key, *texts in rows]

    def ids(self, selection: Selection) -> list[str]:
        source, sort_key, parameters = _selected(selection)
        rows = self._database.rows(f"SELECT id FROM {source} ORDER BY {sort_key} DESC", parameters)
        return [run_id for (run_id,) in rows]

    def sum(self, selection: Selection, grouping: Grouping) -> dict[GroupKey, Tally]:
        source, _, parameters = _selected(selection, LEDGER_JOIN if grouping.splits_runs else "")
        source += "".join(f" AND {name} = ?" for name in grouping.parts)
        sums = LEDGER_SUMS if grouping.splits_runs else _RUN_SUMS
        if grouping.splits_runs and grouping.counts_runs:
            sums = {**sums, "runs": "count(DISTINCT place)"}
        groups = [_dimension(name, grouping.step) for name in grouping.by]
        columns = [*groups, "min(place) / 1e9", "max(place) / 1e9", *sums.values()]
        sql = f"SELECT {', '.join(columns)} FROM {source}"
        if groups:
            sql += f" GROUP BY {', '.join(groups)}"
        if groups and grouping.limit:
            costliest = [f"{sums['cost_nanousd']} DESC", f"{sums['tokens']} DESC", *groups]
            sql += f" ORDER BY {', '.join(costliest)} LIMIT {grouping.limit:d}"
        found = {}
        for row in self._database.rows(sql, [*parameters, *grouping.parts.values()]):
            earliest, latest, *amounts = row[len(groups) :]
            if earliest is not None:
                tally = Tally(dict(zip(sums, amounts, strict=True)), earliest, latest)
                found[row[: len(groups)]] = tally
        return found

    def tallies(
        self, kind: TallyKind, scope: Scope, by: Sequence[TallyField] = (), name: str | None = None
    ) -> list[TallySum]:
        fixed, measures = fixed_fields(kind, scope, name), MEASURES_OF[kind]
        groups = ", ".join(["kind", *(_LEAD_AGENT if field == "agent" else field for field in by)])
        conditions = [_HAS_AGENT if field == "agent" else f"{field} = ?" for field in fixed]
        rows = self._database.rows(
            f"SELECT min(earliest), max(latest), {_totals(measures)}, {groups} FROM tallies"
            f" WHERE time >= ? AND time < ? AND {' AND '.join(conditions)} GROUP BY {groups}",
            [*time_bounds(scope), *fixed.values()],
        )
        return [
            TallySum(
                dict(zip(measures, columns, strict=False)),
                earliest,
                latest,
                **dict(zip(by, columns[len(measures) + 1 :], strict=True)),
            )
            for earliest, latest, *columns in rows
        ]

    def contributions(self, selection: Selection) -> list[bytes]:
        source, _, parameters = _selected(selection, "CROSS JOIN shares ON trace_id = id")
        return [each for (each,) in self._database.rows(f"SELECT share FROM {source}", parameters)]


def insert_runs(connection: Connection, runs: Mapping[str, RunRow]) -> None:
    terms, ledgers = [], {}
    for run_id, run in runs.items():
        sort_key = _free_sort_key(connection, run.time)
        dimensions = [run.dimensions[name] for name in _DIMENSION_COLUMNS]
        amounts = _columns(run.amounts, RUN_MEASURES)
        named = [_json(values) if values else None for values in (run.labels, run.scores)]
        connection.execute(_INSERT_RUN, [sort_key, run_id, *named, *dimensions, *amounts])
        ledgers[sort_key] = run.ledger
        terms.append((sort_key, " ".join(run.terms)))
    insert_ledgers(connection, ledgers)
    connection.executemany(
        "INSERT INTO run_texts VALUES (?, ?, ?)",
        [(run_id, run.summary, run.findings) for run_id, run in runs.items()],
    )
    # The search index starts a new segment each time that a row comes out of order.
    connection.executemany("INSERT INTO run_terms (rowid, terms) VALUES (?, ?)", sorted(terms))


def remove_runs(connection: Connection, run_ids: Collection[str]) -> None:
    ids = [listed(run_ids)]
    removed = sorted(connection.execute(f"DELETE FROM runs WHERE id {AMONG} RETURNING place", ids))
    connection.executemany("DELETE FROM run_terms WHERE rowid = ?", removed)
    remove_ledgers(connection, [sort_key for (sort_key,) in removed])
    connection.execute(f"DELETE FROM run_texts WHERE id {AMONG}", ids)


def swap_contributions(connection: Connection, contributions: Mapping[str, bytes | None]) -> None:
    """Take the traces' old contributions out of the tallies, and put these in."""
    sql = f"DELETE FROM shares WHERE trace_id {AMONG} RETURNING trace_id, share"
    old = dict(connection.execute(sql, [listed(contributions)]))
    connection.executemany(
        "INSERT INTO shares VALUES (?, ?)", [pair for pair in contributions.items() if pair[1]]
    )
    changes = net_changes(
        (old.get(trace_id), contribution) for trace_id, contribution in contributions.items()
    )
    connection.executemany(
        _ADD_TO_TALLY,
        [
            (change.earliest, change.latest, *key, *_columns(change.amounts, TALLY_MEASURES))
            for key, change in changes.items()
        ],
    )
    connection.execute("DELETE FROM tallies WHERE traces = 0")


def _sort_key(time: float) -> int:
    return round(time * 1e6) * _KEYS_A_MICROSECOND


def _free_sort_key(connection: Connection, time: float) -> int:
    """The next sort key in this microsecond or, if that is full, in a later one."""
    first = _sort_key(time)
    while True:
        last = first + _KEYS_A_MICROSECOND - 1
        sql = "SELECT max(place) FROM runs WHERE place BETWEEN ? AND ?"
        (taken,) = connection.execute(sql, [first, last]).fetchone()
        if taken != last:
            return first if taken is None else int(taken) + 1
        first = last + 1


def _dimension(name: str, step: int) -> str:
    if name.startswith(LABEL):
        return f"json_extract(labels, '$.{tag(name)}')"
    special = {
        "time": f"place / {_sort_key(step)} * {step:d}",
        "run": "runs.id",
        "name": "nullif(name, '')",
    }
    return special.get(name, name)


def _selected(selection: Selection, join: str = "") -> tuple[str, str, list[Any]]:
    """What follows FROM, the column to take sort keys from, and the parameters."""
    source, sort_key, parameters = f"runs {join} WHERE 1", "place", list[Any]()
    if selection.terms:
        sort_key = "run_terms.rowid"
        source = f"run_terms CROSS JOIN runs ON place = {sort_key} {join} WHERE run_terms MATCH ?"
        parameters.append(" ".join(f'"{term}"' for term in selection.terms))
    for time, comparison in ((selection.since, ">="), (selection.until, "<")):
        if time is not None:
            source += f" AND {sort_key} {comparison} ?"
            parameters.append(_sort_key(time))
    for number, comparison, value in selection.bounds:
        if number in RUN_MEASURES:
            source += f" AND {number} {comparison} ?"
            parameters.append(value)
        else:  # SQLite may read a decimal one bit off, so it must read both sides
            source += f" AND json_extract(scores, '$.{number}') {comparison} json_extract(?, '$')"
            parameters.append(_json(value))
    return source, sort_key, parameters


def _json(value: object) -> str:
    return orjson.dumps(value).decode()


def _columns(amounts: Amounts, measures: Sequence[str]) -> list[float]:
    return [amounts.get(measure, 0) for measure in measures]


def _totals(measures: Sequence[str]) -> str:
    return ", ".join(f"total({measure})" for measure in measures)

"""Hands each question to the module that answers it, and triages, scores and deletes."""

import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from loopsight import model
from loopsight.access import audit, keys
from loopsight.analysis.analyzer import Analyzer
from loopsight.errors import InputError, NotFoundError
from loopsight.formatting import count
from loopsight.model import (
    Cause,
    Iteration,
    PartFilter,
    Run,
    RunFilter,
    RunOrder,
    RunSummary,
    Scope,
    TriageState,
    abridge,
)
from loopsight.model.abridging import without_prompts
from loopsight.model.breakdowns import COST_MEASURES
from loopsight.otlp import Chunk, to_json
from loopsight.pipeline import Pipeline
from loopsight.pipeline.forgetting import forget
from loopsight.pipeline.housekeeping import is_served
from loopsight.pipeline.retention import erase
from loopsight.pipeline.scoring import new_score, score_chunks, time_to_win
from loopsight.pipeline.settings import StoreRules, is_configured
from loopsight.pipeline.triage import Mark, mark_cause, out_of_date_runs
from loopsight.queries.stored import lists, reports, status
from loopsight.queries.stored.bill import bill
from loopsight.queries.stored.breakdown import breakdown
from loopsight.queries.stored.causes import Causes
from loopsight.queries.stored.details import Details, raw_span, raw_span_detail
from loopsight.queries.stored.run_list import RunList
from loopsight.queries.stored.side import Side
from loopsight.queries.stored.visits import sharing_visits
from loopsight.stores import Store, spaces
from loopsight.stores.records import Selection
from loopsight.stores.rows import read_summary, select
from loopsight.stores.terms import tag
from loopsight.text import well_formed

_REANALYZED_AT_ONCE = 500
"""Triage waits for this many runs, the newest. A worker sees to the rest."""
_REANALYSIS_WAIT_SECONDS = 10


class StoredQueries:
    def __init__(self, store: Store, analyzer: Analyzer) -> None:
        self._store = store
        self._analyzer = analyzer
        self.rules = StoreRules(store, analyzer)
        self._details = Details(store, self.rules)
        self._causes = Causes(store, self._whole_run)

    def stats(self) -> model.Stats:
        return status.stats(self._store)

    def status(self) -> model.Status:
        return status.status(self._store, self.rules.current())

    def notices(self) -> list[str]:
        """What a reader should know before trusting the figures."""
        rules, found = self.rules.current(), []
        if is_configured(self._analyzer) and rules.analyzer is not self._analyzer:
            found.append(
                "the store's settings are used, which are not those of your loopsight.toml; "
                "`loopsight reanalyze` applies yours"
            )
        if stale := status.stale_runs(self._store, rules):
            remedy = (
                "the server is rebuilding them"
                if is_served(self._store)
                else "`loopsight reanalyze` rebuilds them"
            )
            found.append(
                f"the figures of {count(stale, 'run')} are stale, from other rules or settings; "
                f"{rules.obstacle or remedy}"
            )
        return found

    def facets(self) -> model.Facets:
        return reports.facets(self._store)

    def runs(
        self,
        where: RunFilter,
        *,
        order: RunOrder = "started_at",
        descending: bool = True,
        limit: int = 50,
        cursor: str | None = None,
        findings: bool = False,
    ) -> model.RunPage:
        listing = RunList(self._store, select(self._resolved(where)), order, descending)
        return listing.page(lists.checked_limit(limit), cursor, findings=findings)

    def totals(self, where: RunFilter) -> model.Totals:
        return lists.totals(self._store, self._resolved(where))

    def breakdown(
        self,
        where: RunFilter,
        by: Sequence[str] = (),
        *,
        measures: Sequence[str] = COST_MEASURES,
        parts: PartFilter | None = None,
        limit: int = 1000,
    ) -> model.Breakdown:
        limit = lists.checked_limit(limit)
        return breakdown(
            self._store, self._resolved(where), by, measures, parts or PartFilter(), limit
        )

    def bill(self, where: RunFilter, by: str | None = None) -> model.Bill:
        return bill(self._store, self._resolved(where), by)

    def _resolved(self, given: Scope) -> RunFilter:
        """No run has a finding of unused tools, so that cause stands for its versions."""
        where = given if isinstance(given, RunFilter) else RunFilter(**asdict(given))
        scope = Scope(agent=where.agent, version=where.version)
        if not (unused := where.cause_id and self._causes.unused(where.cause_id, scope)):
            return where
        version = unused[0].version if len(unused) == 1 else where.version
        return replace(where, cause_id=None, agent=unused[0].agent, version=version)

    def sessions(self, where: RunFilter, *, limit: int = 50) -> list[model.Session]:
        return lists.sessions(self._store, self._resolved(where), limit)

    def summary(self, run_id: str) -> RunSummary:
        """A run with its findings as last analysed, without opening a chunk."""
        return read_summary(self._details.listed(run_id), findings=True)

    def received(self, run_id: str) -> tuple[Run, list[Chunk]]:
        """A run with its prompts and nothing clipped, and the chunks that it was read from."""
        return self._details.run(run_id)

    def _whole_run(self, run_id: str) -> Run:
        return self.received(run_id)[0]

    def run(self, run_id: str, *, clipped: bool = True) -> Run:
        return (abridge if clipped else without_prompts)(self._whole_run(run_id))

    def iteration(self, run_id: str, index: int) -> Iteration:
        iterations = self.received(run_id)[0].iterations
        if not 0 <= index < len(iterations):
            raise NotFoundError(f"run {run_id} has no iteration {index}")
        return replace(iterations[index], prompt=list(iterations[index].prompt))

    def spans(self, run_id: str) -> list[model.RawSpan]:
        return [raw_span(span) for span in self._details.spans(run_id)]

    def span(self, run_id: str, span_id: str) -> model.RawSpanDetail:
        for span in self._details.spans(run_id):
            if span.span_id == span_id:
                return raw_span_detail(span)
        raise NotFoundError(f"run {run_id} has no span {span_id!r}")

    def otlp(self, run_id: str) -> dict[str, Any]:
        return to_json(self._details.chunks(run_id))

    def mlflow_url(self, run_id: str) -> str | None:
        self._details.listed(run_id)
        start = self._store.values.get(spaces.LINKS, spaces.MLFLOW)
        receipt = start and self._store.outbox.receipt(spaces.MLFLOW, run_id)
        return f"{start}{receipt}" if receipt else None

    @sharing_visits()
    def causes(self, scope: Scope, *, limit: int = 100) -> list[Cause]:
        return self._causes.ranked(self._resolved(scope), lists.checked_limit(limit))

    @sharing_visits()
    def cause(self, cause_id: str, scope: Scope) -> model.CauseDetail:
        return self._causes.detail(cause_id, self._resolved(scope))

    def timeline(self, scope: Scope) -> model.Timeline:
        return reports.timeline(self._store, self._resolved(scope))

    def versions(self, scope: Scope) -> list[model.Version]:
        return reports.versions(self._store, self._resolved(scope))

    @sharing_visits()
    def tools(self, scope: Scope) -> list[model.Usage]:
        return reports.tools(self._store, self._resolved(scope))

    @sharing_visits()
    def models(self, scope: Scope) -> list[model.Usage]:
        return reports.models(self._store, self._resolved(scope))

    def requirements(self, scope: Scope) -> list[model.RequirementUsage]:
        return reports.requirements(self._store, self._resolved(scope))

    def blind_spots(self, scope: Scope) -> list[model.BlindSpot]:
        return reports.blind_spots(self._store, self._resolved(scope))

    @sharing_visits()
    def compare(
        self,
        before: Scope,
        after: Scope,
        *,
        score: str | None = None,
        baseline: "StoredQueries | None" = None,
    ) -> model.Comparison:
        """With a `baseline`, the runs before are taken from it."""
        from loopsight.queries.stored.samples import compare  # which loads numpy

        sides = (baseline or self)._side(before), self._side(after)
        return compare(*sides, score, self._analyzer.config.outcome)

    def _side(self, scope: Scope) -> Side:
        return Side(self._store, self._causes, self._whole_run, self._resolved(scope))

    def triage(self, cause_id: str, state: TriageState, note: str = "") -> model.CauseDetail:
        examples = self.cause(cause_id, Scope()).examples
        rules = self.rules.current()
        if out_of_date_runs(self._store, cause_id, state):
            rules.check()
        shown_in = self._causes.versions_showing(cause_id)
        mark = mark_cause(self._store, examples, shown_in, state, note, rules.analyzer.version)
        audit.record(self._store, "triage", mark.cause_id, f"marked {state.replace('_', ' ')}")
        if run_ids := out_of_date_runs(self._store, mark.cause_id, mark.state):
            self._store.queue.reanalyze(among=run_ids)
            self._apply(mark, set(run_ids[:_REANALYZED_AT_ONCE]))
        return self.cause(cause_id, Scope())

    def _apply(self, mark: Mark, run_ids: set[str]) -> None:
        pipeline = Pipeline(self._store, self._analyzer)
        deadline = time.monotonic() + _REANALYSIS_WAIT_SECONDS
        while run_ids and time.monotonic() < deadline:
            if not pipeline.analyze_pending(self._store.clock(), run_ids):
                time.sleep(0.05)  # a worker has taken the rest
            run_ids &= set(out_of_date_runs(self._store, mark.cause_id, mark.state))
        self._store.recover()

    def score(
        self,
        run_id: str,
        name: str,
        value: float,
        note: str = "",
        *,
        author: str = "",
        source: model.ScoreSource = "api",
    ) -> model.Score:
        store, rules = self._store, self.rules.current()
        at = time_to_win(store.clock(), name, self._whole_run(run_id).score_details)
        score = new_score(name, value, note, author, source, at)
        store.traces.append(score_chunks(run_id, score, self._analyzer.config.redactor()))
        # As it was kept, which is after redaction.
        score = next((s for s in self._whole_run(run_id).score_details if s.at == at), score)
        audit.record(store, "score", run_id, f"{score.name} = {value:g}")
        if not rules.obstacle:  # or else a worker that has the store's rules lists it
            self._await_listing(run_id)
        return score

    def _await_listing(self, run_id: str) -> None:
        pipeline = Pipeline(self._store, self._analyzer)
        deadline = time.monotonic() + _REANALYSIS_WAIT_SECONDS
        while not pipeline.analyze_pending(self._store.clock(), [run_id]):
            is_listed = self.summary(run_id).scores == self._whole_run(run_id).scores
            if is_listed or time.monotonic() > deadline:
                break
            time.sleep(0.05)  # a worker has taken it
        self._store.recover()

    def delete(self, where: RunFilter) -> int:
        selection = select(where)
        if selection == Selection([]):
            raise InputError("say which runs to delete: an empty filter would take them all")
        if where.user and where.user.strip() and where == RunFilter(user=where.user):
            return len(self.forget(where.user).run_ids)
        run_ids = self._store.runs.ids(selection)
        if where.agent is not None:  # a run is its lead agent's to delete
            helped_in = set(self._store.runs.ids(select(where, tag("sub_agent", where.agent))))
            run_ids = [run_id for run_id in run_ids if run_id not in helped_in]
        if run_ids:
            chosen = f"{count(len(run_ids), 'run')} by {audit.without_people(where)}"
            audit.record(self._store, "delete", None, chosen)
            self._delete(run_ids)
        return len(run_ids)

    def delete_run(self, run_id: str) -> None:
        self._details.stored(run_id)
        audit.record(self._store, "delete", run_id, "1 run")
        self._delete([run_id])

    def _delete(self, run_ids: list[str]) -> None:
        erase(self._store, run_ids)
        self._details.forget()

    def forget(self, user: str, *, dry_run: bool = False) -> model.Forgotten:
        user = well_formed(user)
        as_stored = self._analyzer.config.redactor().redact(user)
        found = forget(self._store, user, as_stored, dry_run=dry_run)
        self._details.forget()
        return found

    def list_keys(self) -> list[model.Key]:
        return keys.list_keys(self._store)

    def add_key(self, name: str, role: model.AccessRole) -> model.NewKey:
        return keys.add_key(self._store, name, role)

    def revoke_key(self, name: str) -> None:
        keys.revoke_key(self._store, name)

    def audit(
        self, action: model.AuditAction | None = None, *, limit: int = 50, cursor: str | None = None
    ) -> model.AuditPage:
        return audit.events(self._store, action, lists.checked_limit(limit), cursor)

    def close(self) -> None:
        self._store.close()

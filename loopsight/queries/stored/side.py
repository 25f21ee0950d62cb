"""One side of a comparison: some runs of a store."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from loopsight.model import Cause, RunFilter, RunSummary
from loopsight.queries.stored import unused_tools
from loopsight.queries.stored.causes import Causes
from loopsight.queries.stored.sums import tallies
from loopsight.queries.stored.turn_starts import OpenRun
from loopsight.stores import Store
from loopsight.stores.measures import Amounts
from loopsight.stores.rows import read_summary, select
from loopsight.stores.sampling import sample


@dataclass(frozen=True, slots=True)
class Side:
    store: Store
    causes: Causes
    open_run: OpenRun
    where: RunFilter

    def runs(self, most: int, whole: Amounts) -> Iterator[RunSummary]:
        """With their findings. Past `most`, a sample in which every run is as likely as any.

        `whole` is the side's total.
        """
        # A run from the first release lacks both a ledger and the terms that samples are drawn by.
        is_rebuilt = whole.get("ledger_runs") == whole.get("runs")
        out_of = int(whole.get("runs", 0)) if is_rebuilt else 0
        listed = sample(self.store.runs, select(self.where), most, out_of=out_of)
        return (read_summary(run, findings=True) for run in listed)

    def runs_with(self, causes: Iterable[Cause]) -> Counter[str]:
        """By the cause's id."""
        found = tallies(self.store, "cause", self.where, by=["name"])
        runs = Counter({tally.name: int(tally.amounts["runs"]) for tally in found})
        for cause in causes:
            if unused_tools.KIND in cause.kinds:
                runs[cause.id] = unused_tools.totals_of(
                    self.causes.unused(cause.id, self.where)
                ).runs
        return runs

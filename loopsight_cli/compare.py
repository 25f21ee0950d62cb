"""`loopsight compare`: any two sets of runs, with a verdict."""

from os.path import exists
from pathlib import Path
from typing import Annotated

import typer

from loopsight.errors import LoopsightError
from loopsight_cli.browse import Environment, Service
from loopsight_cli.files import read_whole
from loopsight_cli.options import (
    DEFAULT_STORE,
    Agent,
    ApiKey,
    AsJson,
    ConfigFile,
    Labels,
    Model,
    OutcomeScore,
    StoreOrServer,
    queries_for,
)
from loopsight_cli.output import print_json, print_report

_SIDE = "A version, model=NAME, a label as KEY=VALUE, trace files, or 2026-03-01..2026-03-08."
_TRACE_SUFFIXES = (".json", ".jsonl", ".gz")


def compare(
    before: Annotated[str, typer.Argument(metavar="BEFORE", help=_SIDE)],
    after: Annotated[
        str, typer.Argument(metavar="AFTER", help="Another. A period may be open: 2026-03-08..")
    ],
    agent: Agent = None,
    service: Service = None,
    environment: Environment = None,
    label: Labels = None,
    model: Model = None,
    score: OutcomeScore = None,
    store: StoreOrServer = DEFAULT_STORE,
    api_key: ApiKey = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Does the same work now succeed as often, for less? A verdict, and why spend changed."""
    from loopsight.model import Scope
    from loopsight.queries.sides import sides_of
    from loopsight_cli.reports.comparison import comparison

    labels = tuple(label or ())
    within = Scope(agent=agent, service=service, environment=environment, label=labels, model=model)
    if _name_files(before, after) and not _are_versions({before, after}, store, api_key, config):
        old, new = (read_whole([side], None, config) for side in (before, after))
        result = new.compare(within, within, score=score, baseline=old)
    else:
        with queries_for(store, api_key, config) as queries:
            result = queries.compare(*sides_of(queries, before, after, within), score=score)
    if as_json:
        print_json(result)
    else:
        print_report(comparison(result, before, after))


def _name_files(*sides: str) -> bool:
    """One is enough, so that a misspelt name of the other is reported as a missing file."""
    return any(side != ".." and exists(side) for side in sides)  # noqa: PTH110 - a long name is no error


def _are_versions(names: set[str], store: str, api_key: str | None, config: Path | None) -> bool:
    """A version keeps its meaning beside a folder of the same name."""
    from loopsight.model import Scope

    if any(Path(name).suffix in _TRACE_SUFFIXES for name in names):
        return False
    try:
        with queries_for(store, api_key, config) as queries:
            return not names.isdisjoint(each.version for each in queries.versions(Scope()))
    except LoopsightError:  # files need no store
        return False

"""Options that several commands share, and what they open."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from loopsight.analysis.analyzer import Analyzer
    from loopsight.queries.interface import Queries

DEFAULT_STORE = "loopsight.db"

Files = Annotated[
    list[str],
    typer.Argument(metavar="FILE", help="Trace files, folders, or - for standard input."),
]
StoreItself = Annotated[
    str,
    typer.Option(
        "--store", envvar="LOOPSIGHT_STORE", metavar="FILE|URL", help="SQLite file or MongoDB URL."
    ),
]
StoreOrServer = Annotated[
    str,
    typer.Option(
        "--store",
        envvar="LOOPSIGHT_STORE",
        metavar="FILE|URL",
        help="SQLite file, MongoDB URL or a server's address.",
    ),
]
ApiKey = Annotated[
    str | None, typer.Option(envvar="LOOPSIGHT_API_KEY", metavar="KEY", help="For a server.")
]
ConfigFile = Annotated[
    Path | None,
    typer.Option(
        "--config",
        metavar="FILE",
        help="Rules, prices and redaction.",
        show_default="loopsight.toml",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON.")]
Agent = Annotated[str | None, typer.Option(metavar="NAME", help="Only this agent's runs.")]
TranscriptAgent = Annotated[
    str | None, typer.Option("--agent", metavar="NAME", help="The agent that transcripts are of.")
]
Version = Annotated[str | None, typer.Option(metavar="NAME", help="Only this version's runs.")]
Since = Annotated[
    str | None, typer.Option(metavar="TIME", help="From this ISO date or time (UTC).")
]
Labels = Annotated[
    list[str] | None,
    typer.Option("--label", metavar="KEY=VALUE", help="Only runs with this label. Repeatable."),
]
Model = Annotated[str | None, typer.Option(metavar="NAME", help="Only runs that used this model.")]
OutcomeScore = Annotated[
    str | None, typer.Option(metavar="NAME", help="The score that says if a run succeeded.")
]
Limit = Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="How many to list.")]


def analyzer_for(config: Path | None) -> "Analyzer":
    from loopsight.analysis.analyzer import Analyzer
    from loopsight.config import load_config

    return Analyzer(load_config(config))


@contextmanager
def queries_for(store: str, api_key: str | None, config: Path | None) -> Iterator["Queries"]:
    from loopsight.connect import connect, notices_of
    from loopsight_cli.output import warn

    with closing(connect(store, analyzer_for(config), api_key)) as queries:
        yield queries
        for notice in notices_of(queries):
            warn(notice)

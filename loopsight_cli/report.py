"""`loopsight report`: one HTML page to hand to someone."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from loopsight.errors import InputError
from loopsight.formatting import count
from loopsight_cli.browse import Environment, Service, Until
from loopsight_cli.files import read_files
from loopsight_cli.options import (
    DEFAULT_STORE,
    Agent,
    ApiKey,
    AsJson,
    ConfigFile,
    Labels,
    Model,
    Since,
    StoreOrServer,
    Version,
    queries_for,
)
from loopsight_cli.output import end_on_problems, print_json

if TYPE_CHECKING:
    from loopsight.model import Scope
    from loopsight.queries.interface import Queries


def report(
    context: typer.Context,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE.html", help="The page to write.")
    ],
    files: Annotated[
        list[str] | None,
        typer.Argument(metavar="FILE", help="Trace files or folders, in place of a store."),
    ] = None,
    no_content: Annotated[
        bool,
        typer.Option(
            "--no-content", help="Leave out all text from prompts, arguments, results and errors."
        ),
    ] = False,
    agent: Agent = None,
    version: Version = None,
    service: Service = None,
    environment: Environment = None,
    since: Since = None,
    until: Until = None,
    label: Labels = None,
    model: Model = None,
    store: StoreOrServer = DEFAULT_STORE,
    api_key: ApiKey = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Write the bill and its causes as one self-contained HTML page."""
    from loopsight.connect import is_store
    from loopsight.model import Scope
    from loopsight.model.times import read_time

    if is_store(str(output)) or any(output.resolve() == Path(f).resolve() for f in files or ()):
        raise InputError(f"{output}: a report will not take the place of a store or of its input")
    scope = Scope(
        agent=agent,
        version=version,
        service=service,
        environment=environment,
        since=read_time(since) if since else None,
        until=read_time(until) if until else None,
        label=tuple(label or ()),
        model=model,
    )
    if not files:
        with queries_for(store, api_key, config) as queries:
            _write(queries, scope, output, no_content=no_content, as_json=as_json)
        return
    if (source := context.get_parameter_source("store")) and source.name == "COMMANDLINE":
        raise InputError("a report is of files or of a store: leave out the files, or --store")
    queries, imported = read_files(files, None, config)
    _write(queries, scope, output, no_content=no_content, as_json=as_json)
    end_on_problems(imported)


def _write(
    queries: "Queries", scope: "Scope", output: Path, *, no_content: bool, as_json: bool
) -> None:
    from loopsight.report.contents import gather
    from loopsight.report.page import to_html
    from loopsight.report.withholding import without_content

    found = gather(queries, scope)
    runs = found.coverage.analysed.runs
    if not runs:
        raise InputError("no run matches, so there is nothing to report")
    if no_content:
        found = without_content(found, queries.tools(scope))
    try:
        output.write_text(to_html(found), encoding="utf-8")
    except OSError as error:
        raise InputError(f"{output}: {error.strerror}") from None
    if as_json:
        print_json({"file": str(output), "runs": runs})
    else:
        quotes = (
            "" if no_content else " It quotes prompts and inputs; --no-content leaves them out."
        )
        print(f"Wrote a report on {count(runs, 'run')} to {output}.{quotes}")

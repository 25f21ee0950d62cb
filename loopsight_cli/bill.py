"""`loopsight bill`: where the money went, for trace files or a store."""

from typing import TYPE_CHECKING, Annotated

import typer

from loopsight.errors import InputError
from loopsight_cli.browse import Environment, Service, Session, Until
from loopsight_cli.files import read_files
from loopsight_cli.options import (
    DEFAULT_STORE,
    Agent,
    ApiKey,
    AsJson,
    ConfigFile,
    Labels,
    Limit,
    Model,
    Since,
    StoreOrServer,
    Version,
    queries_for,
)
from loopsight_cli.output import end_on_problems, print_json, print_report

if TYPE_CHECKING:
    from loopsight.model import RunFilter
    from loopsight.queries.interface import Queries


def bill(
    context: typer.Context,
    files: Annotated[
        list[str] | None,
        typer.Argument(metavar="FILE", help="Trace files or folders, in place of a store."),
    ] = None,
    by: Annotated[
        str | None,
        typer.Option(
            metavar="DIMENSION",
            help="source, tool, model, agent, version, session, user, day, run or label:KEY.",
        ),
    ] = None,
    agent: Agent = None,
    version: Version = None,
    service: Service = None,
    environment: Environment = None,
    session: Session = None,
    user: Annotated[str | None, typer.Option(metavar="ID", help="Only this user's runs.")] = None,
    since: Since = None,
    until: Until = None,
    label: Labels = None,
    model: Model = None,
    limit: Limit = 20,
    store: StoreOrServer = DEFAULT_STORE,
    api_key: ApiKey = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Where the money went, and how much of it is avoidable."""
    from loopsight.model import RunFilter
    from loopsight.model.times import read_time

    where = RunFilter(
        agent=agent,
        version=version,
        service=service,
        environment=environment,
        session_id=session,
        user=user,
        since=read_time(since) if since else None,
        until=read_time(until) if until else None,
        label=tuple(label or ()),
        model=model,
    )
    if not files:
        with queries_for(store, api_key, config) as queries:
            _print_bill(queries, where, by, limit, as_json)
        return
    if (source := context.get_parameter_source("store")) and source.name == "COMMANDLINE":
        raise InputError("a bill is of files or of a store: leave out the files, or --store")
    queries, imported = read_files(files, None, config)
    _print_bill(queries, where, by, limit, as_json)
    end_on_problems(imported)


def _print_bill(
    queries: "Queries", where: "RunFilter", by: str | None, limit: int, as_json: bool
) -> None:
    from loopsight.queries.coverage import coverage
    from loopsight_cli.reports.bill import bill_report
    from loopsight_cli.reports.causes import no_runs, not_analysed

    found = queries.bill(where, by)
    if as_json:
        print_json(found)
    elif found.runs:
        print_report(bill_report(found, limit), *not_analysed(coverage(queries, where)))
    else:
        print_report(no_runs(coverage(queries, where)))

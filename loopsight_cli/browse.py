"""Commands that ask a store or a server about its runs."""

from dataclasses import asdict
from enum import StrEnum
from typing import Annotated

import typer

from loopsight.errors import InputError, NotFoundError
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
from loopsight_cli.output import print_json, print_report

Service = Annotated[str | None, typer.Option(metavar="NAME", help="Only this service's runs.")]
Environment = Annotated[
    str | None, typer.Option(metavar="NAME", help="Only this environment's runs.")
]
Session = Annotated[str | None, typer.Option(metavar="ID", help="Only this session.")]
Until = Annotated[
    str | None, typer.Option(metavar="TIME", help="Before this ISO date or time (UTC).")
]


def causes(
    agent: Agent = None,
    version: Version = None,
    service: Service = None,
    environment: Environment = None,
    since: Since = None,
    until: Until = None,
    label: Labels = None,
    model: Model = None,
    limit: Limit = 10,
    store: StoreOrServer = DEFAULT_STORE,
    api_key: ApiKey = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Waste and savings, by dollars: each with its evidence and its fix."""
    from loopsight.model import Scope
    from loopsight.model.times import read_time
    from loopsight.queries.coverage import coverage
    from loopsight_cli.reports.causes import overview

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
    with queries_for(store, api_key, config) as queries:
        if as_json:
            found = queries.causes(scope, limit=limit)
            print_json({"causes": found, **asdict(coverage(queries, scope))})
        else:
            print_report(overview(queries, scope, limit, with_bill=False))


def runs(
    search: Annotated[
        str | None, typer.Argument(metavar="WORDS", help="Words or ids to look for.")
    ] = None,
    agent: Agent = None,
    version: Version = None,
    service: Service = None,
    environment: Environment = None,
    since: Since = None,
    until: Until = None,
    label: Labels = None,
    model: Model = None,
    session: Session = None,
    user: Annotated[str | None, typer.Option(metavar="ID", help="Only this user's runs.")] = None,
    tool: Annotated[str | None, typer.Option(metavar="NAME", help="Only with this tool.")] = None,
    scored: Annotated[
        str | None, typer.Option(metavar="TEST", help="Only with this score, as in 'quality<0.5'.")
    ] = None,
    cause: Annotated[str | None, typer.Option(metavar="ID", help="Only with this cause.")] = None,
    wasteful: Annotated[bool, typer.Option("--wasteful", help="Only runs with waste.")] = False,
    limit: Limit = 20,
    store: StoreOrServer = DEFAULT_STORE,
    api_key: ApiKey = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """List runs, newest first."""
    from loopsight.model import RunFilter
    from loopsight.model.times import read_time
    from loopsight.queries.coverage import coverage
    from loopsight_cli.reports.causes import no_runs
    from loopsight_cli.reports.runs import run_list

    where = RunFilter(
        search=search,
        agent=agent,
        version=version,
        service=service,
        environment=environment,
        since=read_time(since) if since else None,
        until=read_time(until) if until else None,
        label=tuple(label or ()),
        model=model,
        session_id=session,
        user=user,
        tool=tool,
        scored=scored,
        cause_id=cause,
        wasteful=wasteful or None,
    )
    with queries_for(store, api_key, config) as queries:
        page = queries.runs(where, limit=limit, findings=as_json)
        covered = coverage(queries, where)
        if as_json:
            print_json({"runs": page.runs, "next_cursor": page.next_cursor, **asdict(covered)})
        elif page.runs:
            print_report(run_list(page.runs, queries.totals(where)))
        else:
            print_report(no_runs(covered))


def show(
    id: Annotated[str, typer.Argument(metavar="ID", help="A run's or a cause's id.")],
    service: Service = None,
    environment: Environment = None,
    store: StoreOrServer = DEFAULT_STORE,
    api_key: ApiKey = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """One run step by step, or one cause with its examples."""
    from loopsight.model import CauseDetail, Run, Scope
    from loopsight_cli.reports.causes import cause_detail
    from loopsight_cli.reports.runs import run_detail

    found: Run | CauseDetail
    with queries_for(store, api_key, config) as queries:
        try:
            found = queries.run(id)
        except NotFoundError:
            try:
                found = queries.cause(id, Scope(service=service, environment=environment))
            except NotFoundError:
                raise NotFoundError(f"no run or cause has the id {id!r}") from None
    if as_json:
        print_json(found)
    else:
        print_report(run_detail(found) if isinstance(found, Run) else cause_detail(found))


class Mark(StrEnum):
    resolved = "resolved"
    not_waste = "not_waste"
    open = "open"


def triage(
    cause: Annotated[str, typer.Argument(metavar="CAUSE", help="The cause's id.")],
    state: Annotated[Mark, typer.Argument(metavar="STATE", help="open undoes an earlier mark.")],
    note: Annotated[str, typer.Option(metavar="TEXT", help="Why, for the next reader.")] = "",
    store: StoreOrServer = DEFAULT_STORE,
    api_key: ApiKey = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Mark a cause as resolved, or as not waste."""
    from loopsight_cli.reports.causes import cause_detail

    with queries_for(store, api_key, config) as queries:
        detail = queries.triage(cause, state.value, note)
    if as_json:
        print_json(detail)
    else:
        print_report(cause_detail(detail))


def mcp(
    store: StoreOrServer = DEFAULT_STORE, api_key: ApiKey = None, config: ConfigFile = None
) -> None:
    """Serve the bill, causes and runs to a coding agent: MCP on standard input, read-only."""
    from importlib.util import find_spec

    if not find_spec("mcp"):
        raise InputError("this needs the mcp extra. In a clone: pip install '.[mcp]'")
    from loopsight.mcp_server import build_server

    with queries_for(store, api_key, config) as queries:
        build_server(queries).run("stdio")

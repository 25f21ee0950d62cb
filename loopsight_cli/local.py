"""`loopsight local`: the coding agents' logs on this computer."""

import os
import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from loopsight.errors import InputError, UnavailableError
from loopsight.formatting import count
from loopsight_cli.options import AsJson, ConfigFile, Limit, Since, analyzer_for
from loopsight_cli.output import print_analysis, print_report, progress, warn_of, warn_of_skipped
from loopsight_cli.serve import dashboard

if TYPE_CHECKING:
    from rich.console import RenderableType

    from loopsight.pipeline.local import Follower, Found

_AT_API_PRICES = "Costs are at API prices, also where a subscription paid for the calls."
_LOOK_EVERY_SECONDS = 2.0
_REST_FOR_EACH_SECOND_OF_WORK = 5
_SET_BY_VARIABLES = ("api_key", "allowed_hosts", "quiet_seconds", "max_analysis_seconds")
_PROJECTS_NAMED = 10


def local(
    folders: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FOLDER", help="Look here, and not in the usual places."),
    ] = None,
    since: Since = None,
    project: Annotated[
        str | None,
        typer.Option(metavar="FOLDER", help="Only the work done there: its path, or its name."),
    ] = None,
    serve: Annotated[
        bool, typer.Option("--serve", help="Open the dashboard, and follow the logs as they grow.")
    ] = False,
    port: Annotated[
        int,
        typer.Option(envvar="LOOPSIGHT_PORT", metavar="N", help="For --serve. 0 picks a free one."),
    ] = 4318,
    # Not from LOOPSIGHT_STORE, which may name a team's store.
    store: Annotated[
        str | None,
        typer.Option(
            metavar="FILE|URL",
            help="Keep the runs here.",
            show_default="~/.local/share/loopsight/local.db",
        ),
    ] = None,
    limit: Limit = 10,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Find the waste in your Claude Code, Codex CLI, Gemini CLI, pi and OpenCode sessions.

    It only reads their logs, and nothing leaves this computer.
    """
    from loopsight.connect import open_for_writing
    from loopsight.model import RunFilter
    from loopsight.model.times import read_time
    from loopsight.pipeline import drain
    from loopsight.pipeline.local import Follower
    from loopsight.pipeline.rebuild import queue_all_stale
    from loopsight.pipeline.settings import adopt_settings
    from loopsight.queries.stored import StoredQueries
    from loopsight_cli.reports.causes import overview

    if serve and as_json:
        raise InputError("--serve prints no JSON: ask its API, or leave out one of the two")
    places = sorted({_existing(folder) for folder in folders or ()})
    start, analyzer = read_time(since) if since else None, analyzer_for(config)
    location = store or str(_default_store(places))
    with closing(open_for_writing(location, create=True)) as kept:
        follower = Follower(kept, analyzer.config.redactor(), places)
        with progress() as on_progress:
            update = follower.catch_up(on_progress)
            queue_all_stale(kept, adopt_settings(kept, analyzer))
            drain(kept, analyzer, lambda done: on_progress("Analysing", done))
        warn_of(update.problems)
        queries = StoredQueries(kept, analyzer)
        has_runs = bool(queries.totals(RunFilter()).runs)
        if places and not (update.found or has_runs or serve):
            raise InputError(f"{', '.join(map(str, places))}: no logs of a coding agent")
        warn_of_skipped(update.skipped, "session that Loopsight can read")
        service = _project_named(project, queries.facets().services) if project else None
        where = RunFilter(since=start, service=service)
        if as_json:
            found, problems = update.found, update.problems
            print_analysis(queries, where, found=found, problems=problems, note=_AT_API_PRICES)
            return
        print_report(_what_was_found(update.found, places))
        if has_runs:
            print_report("", overview(queries, where, limit), "")
        if serve:
            _serve(follower, location, port, config, set(update.problems))
        elif has_runs:
            print_report(
                "Add --serve to browse the runs. "
                f"For one cause or run: loopsight show ID --store {_shown(location, kept.name)}"
            )


def _existing(folder: Path) -> Path:
    if not folder.exists():
        raise InputError(f"{folder}: there is no such folder")
    return folder.resolve()


def _default_store(folders: list[Path]) -> Path:
    """Named folders get a store of their own, so that their report holds nothing else."""
    from loopsight.text import digest

    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share")
    name = f"local-{digest(ascii(list(map(str, folders))), length=8)}" if folders else "local"
    return data / "loopsight" / f"{name}.db"


def _project_named(wanted: str, projects: list[str]) -> str:
    path, name = Path(wanted).expanduser(), wanted.replace("\\", "/").rstrip("/")
    spellings = (wanted, str(path.absolute()), str(path.resolve()))
    matches = [each for each in projects if each in spellings] or [
        each for each in projects if f"/{each}".replace("\\", "/").endswith(f"/{name}")
    ]
    if len(matches) == 1:
        return matches[0]
    choices = matches or projects
    listed = ", ".join(choices[:_PROJECTS_NAMED]) + ", …" * (len(choices) > _PROJECTS_NAMED)
    fault = "names several projects" if matches else "is none of the projects"
    raise InputError(f"--project {wanted} {fault}: {listed or 'there are no runs'}")


def _what_was_found(found: list["Found"], folders: list[Path]) -> "RenderableType":
    from rich.filesize import decimal
    from rich.table import Table
    from rich.text import Text

    from loopsight.files.formats.coding_agents import AGENTS
    from loopsight_cli.reports.phrases import QUIET, plain

    table, by_agent = Table.grid(padding=(0, 2)), {each.agent: each for each in found}
    for agent in AGENTS:
        if logs := by_agent.get(agent.agent):
            amount = f"{count(logs.sessions, 'session')}, {decimal(logs.bytes)}"
            news = f"{logs.sessions_read:,} new or changed" if logs.sessions_read else "nothing new"
            places = plain(", ".join(map(_from_home, logs.places)), QUIET)
            table.add_row(Text(agent.name, "bold"), amount, news, places)
        elif not folders:
            places = plain(", ".join(dict.fromkeys(map(_from_home, agent.places()))), QUIET)
            table.add_row(Text(agent.name, QUIET), Text("no logs", QUIET), "", places)
    for column in table.columns:
        column.no_wrap, column.overflow = column is not table.columns[-1], "fold"
    return table


def _from_home(place: str | Path) -> str:
    path, home = Path(place), Path.home()
    return str("~" / path.relative_to(home) if path.is_relative_to(home) else path)


def _shown(location: str, name_without_credentials: str) -> str:
    return name_without_credentials if "://" in location else _from_home(location)


def _serve(
    follower: "Follower", store: str, port: int, config: Path | None, warned: set[str]
) -> None:
    from loopsight_collector import Settings, serve

    def follow(url: str) -> None:
        print_report(f"Open {url} to browse. New calls appear as they are made. Ctrl-C stops.")
        while True:
            started = time.monotonic()
            try:
                problems = follower.catch_up().problems
            except UnavailableError as error:
                problems = [str(error)]
            warn_of([problem for problem in problems if problem not in warned])
            warned.update(problems)
            rest = _REST_FOR_EACH_SECOND_OF_WORK * (time.monotonic() - started)
            time.sleep(max(rest, _LOOK_EVERY_SECONDS))

    # Whatever the variables say of another server, this one tells nobody and deletes nothing.
    values = {
        name: field.default
        for name, field in Settings.model_fields.items()
        if name not in _SET_BY_VARIABLES
    }
    values.update(store=store, config=config, port=port, roles=("query", "analysis"), workers=1)
    settings = Settings(**values)
    print_report("")
    serve(settings, pages=dashboard, on_ready=follow)

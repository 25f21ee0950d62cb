"""`loopsight record`: run a command, keep its traces and print their findings."""

import os
import tempfile
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from loopsight.formatting import count
from loopsight_cli.files import analyze
from loopsight_cli.options import AsJson, ConfigFile, Limit, analyzer_for
from loopsight_cli.output import print_analysis, warn

if TYPE_CHECKING:
    from loopsight.analysis.analyzer import Analyzer

_WHAT_TO_DO = (
    "a Python program needs opentelemetry-sdk, opentelemetry-exporter-otlp-proto-http and its "
    "framework's instrumentation installed: docs/frameworks.md lists them",
    "any other program needs an OpenTelemetry SDK whose OTLP/HTTP exporter takes its address "
    "from the OTEL_* variables",
)


class _Recording(NamedTuple):
    exit_code: int
    traces: int
    notes: list[str]
    """What the command's Python processes could not trace."""


def record(
    command: Annotated[
        list[str], typer.Argument(metavar="-- COMMAND", help="The program and its arguments.")
    ],
    file: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="FILE", help="OTLP JSON Lines, gzipped if it ends in .gz."
        ),
    ],
    instrument: Annotated[
        bool,
        typer.Option(help="Switch on the instrumentation that a Python program has installed."),
    ] = True,
    limit: Limit = 10,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Run a command, keep its traces in a file and find their waste. Exits as the command did."""
    recording = _run(command, file, analyzer_for(config), instrument, as_json)
    if recording.traces:
        warn(f"wrote {count(recording.traces, 'trace')} to {file}")
        with suppress(typer.Exit):  # its problems are printed, but the exit code is the command's
            analyze([str(file)], limit=limit, config=config, as_json=as_json)
    else:
        warn(f"no spans arrived from {command[0]}, which exited with code {recording.exit_code}")
        if as_json:
            _print_no_runs(config)
    for advice in recording.notes or ([] if recording.traces else _WHAT_TO_DO):
        warn(advice)
    raise typer.Exit(recording.exit_code)


def _print_no_runs(config: Path | None) -> None:
    """With every field that an analysis has."""
    from loopsight.connect import analyze_files
    from loopsight.model import RunFilter

    queries, _ = analyze_files([], analyzer_for(config))
    print_analysis(queries, RunFilter())


def _run(
    command: list[str], file: Path, analyzer: "Analyzer", instrument: bool, as_json: bool
) -> _Recording:
    from loopsight.stores import open_store
    from loopsight_cli.recording.child import handling_signals, run_command
    from loopsight_cli.recording.environment import instrumenting_python, recording_environment
    from loopsight_cli.recording.private_collector import private_collector
    from loopsight_cli.recording.trace_file import check_writable, write_traces

    check_writable(file)
    with (
        handling_signals(lambda *_: None),  # one Ctrl-C too many must not lose the recording
        tempfile.TemporaryDirectory(prefix="loopsight-") as folder,
        closing(open_store(str(Path(folder, "recording.db")))) as store,
    ):
        (notes := Path(folder, "notes.txt")).touch()
        with private_collector(store, analyzer) as address:
            environment = recording_environment(os.environ, address)
            if instrument:
                environment |= instrumenting_python(os.environ, notes)
            code = run_command(command, environment, keep_stdout=as_json)
        traces = store.queue.backlog()
        # A command that fails to start leaves the last recording. One that succeeds must not,
        # or a later `check` would pass on old runs.
        if traces or code == 0 or not file.exists():
            write_traces(store, file)
        return _Recording(code, traces, list(dict.fromkeys(notes.read_text("utf-8").splitlines())))

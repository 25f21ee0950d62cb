"""`loopsight import`, `export` and `reanalyze`: move and rebuild stored data."""

import gzip
import sys
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import typer

from loopsight.errors import InputError
from loopsight.formatting import count
from loopsight_cli.options import (
    DEFAULT_STORE,
    ApiKey,
    AsJson,
    ConfigFile,
    Files,
    StoreItself,
    StoreOrServer,
    TranscriptAgent,
    analyzer_for,
    queries_for,
)
from loopsight_cli.output import end_on_problems, print_json, progress, to_json, warn


def import_(
    files: Files,
    store: StoreItself = DEFAULT_STORE,
    agent: TranscriptAgent = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Add trace files or an export to a store. Importing them again adds nothing."""
    from loopsight.connect import open_for_writing
    from loopsight.pipeline.transfer import import_files
    from loopsight.queries.stored import StoredQueries

    analyzer = analyzer_for(config)
    with closing(open_for_writing(store, create=True)) as opened, progress() as on_progress:
        queries = StoredQueries(opened, analyzer)
        before = queries.stats()
        imported = import_files(files, opened, analyzer, agent=agent, on_progress=on_progress)
        after, notices = queries.stats(), queries.notices()
    imported.problems.extend(imported.failures)
    for notice in notices:
        warn(notice)
    added = after.runs - before.runs
    if as_json:
        counts = {"new_runs": added, "new_spans": after.spans - before.spans, "runs": after.runs}
        print_json({"traces": imported.traces, **counts, "problems": imported.problems})
    elif imported.traces or not imported.problems:
        read = count(imported.traces, "trace")
        print(f"Read {read}: {count(added, 'new run')}, {after.runs:,} in the store.")
    end_on_problems(imported)


def export(
    file: Annotated[
        str,
        typer.Argument(
            metavar="FILE", help="JSON Lines, gzipped if it ends in .gz. - is standard output."
        ),
    ] = "-",
    run: Annotated[str | None, typer.Option(metavar="ID", help="Only this run.")] = None,
    store: StoreOrServer = DEFAULT_STORE,
    api_key: ApiKey = None,
    as_json: AsJson = False,
) -> None:
    """Write all that a store received, and its triage, for `import` to read."""
    from loopsight.connect import open_for_writing
    from loopsight.pipeline.transfer import export_run, export_store

    if run is not None:
        with queries_for(store, api_key, None) as queries:
            requests = _write(export_run(queries.otlp(run)), file)
    else:
        with closing(open_for_writing(store, create=False)) as opened:
            requests = _write(export_store(opened), file)
    if file != "-" and as_json:
        print_json({"file": file, "traces": requests})
    elif file != "-":
        print(f"Wrote {count(requests, 'trace')} to {file}.")


def _write(lines: Iterable[dict[str, Any]], file: str) -> int:
    from loopsight.connect import is_store

    def write_to(write: Any) -> int:
        traces = 0
        with progress() as on_progress:
            for line in lines:
                write(to_json(line) + b"\n")
                traces += "resourceSpans" in line
                on_progress("Exporting", traces)
        return traces

    if file == "-":
        return write_to(sys.stdout.buffer.write)
    if is_store(file):
        raise InputError(f"{file}: an export is JSON Lines, and will not take the place of a store")
    # An export that fails half way must not replace a whole one.
    partial = Path(f"{file}.partial")
    try:
        with gzip.open(partial, "wb", 6) if file.endswith(".gz") else partial.open("wb") as output:
            traces = write_to(output.write)
        partial.replace(file)
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    finally:
        partial.unlink(missing_ok=True)
    return traces


def reanalyze(
    store: StoreItself = DEFAULT_STORE, config: ConfigFile = None, as_json: AsJson = False
) -> None:
    """Bring stored runs up to the current rules and settings. Triage is kept."""
    from loopsight.connect import open_for_writing
    from loopsight.pipeline import drain
    from loopsight.pipeline.settings import adopt_settings
    from loopsight.queries.stored import StoredQueries

    analyzer = analyzer_for(config)
    with closing(open_for_writing(store, create=False)) as opened, progress() as on_progress:
        rules = adopt_settings(opened, analyzer)
        rules.check()
        if rules.analyzer is not analyzer:
            warn("there is no loopsight.toml here, so the store keeps its own settings")
        traces = opened.queue.reanalyze()
        drain(opened, analyzer, lambda done: on_progress(f"Analysing, of {traces:,}", done))
        status = StoredQueries(opened, analyzer).status()
    if as_json:
        print_json({"traces": traces, "runs": status.stats.runs, "failed": status.failed_analyses})
    else:
        print(f"Analysed {count(traces, 'trace')} again: {count(status.stats.runs, 'run')}.")
    for failure in status.recent_failures:
        warn(f"could not analyse trace {failure.trace_id}: {failure.error}")

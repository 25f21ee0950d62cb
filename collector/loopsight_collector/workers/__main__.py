"""A worker's process: one role, in rounds, for as long as its server lives."""

import faulthandler
import logging
import os
import pickle
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from datetime import timedelta
from functools import cache

from loopsight.analysis.analyzer import Analyzer
from loopsight.errors import UnavailableError
from loopsight.pipeline import Pipeline
from loopsight.processes import exit_without_collecting, tune_own_process
from loopsight.stores import Store, open_store
from loopsight_collector.logs import log_to_stderr
from loopsight_collector.settings import Settings

Round = Callable[[], float]
"""Does some work, and says how many seconds to rest before the next."""

_REST_STEP_SECONDS = 0.005
_LONGEST_REST_SECONDS = 0.1
_SHORTEST_ROUND_SECONDS = 0.1
"""Claiming and saving cost nearly as much for one run as for twenty, so runs get time to gather."""
_OUTAGE_SECONDS = 1
_PARTING_SECONDS = 2

logger = logging.getLogger("loopsight_collector.workers")


def main(role: str) -> None:
    log_to_stderr()
    tune_own_process()
    exit_without_collecting()
    settings, config = pickle.load(sys.stdin.buffer)
    dismissed = threading.Event()
    threading.Thread(target=_watch_server, args=[dismissed], daemon=True).start()

    with ExitStack() as stack:

        @cache
        def prepare() -> Round:
            store = stack.enter_context(closing(open_store(settings.store)))
            if role == "analysis":
                return _analysis(store, Analyzer(config), settings)
            return _delivery(role, store, Analyzer(config), settings)

        # Opening the store is part of the first round, so that it waits out an outage too.
        _repeat(lambda: prepare()(), role, dismissed)


def _analysis(store: Store, analyzer: Analyzer, settings: Settings) -> Round:
    pipeline = Pipeline(
        store,
        analyzer,
        quiet_seconds=settings.quiet_seconds,
        retention=timedelta(settings.retention_days) if settings.retention_days else None,
        content_retention=timedelta(settings.content_days) if settings.content_days else None,
    )
    rest = 0.0

    def analyze() -> float:
        nonlocal rest
        began = time.monotonic()
        pipeline.keep_house()
        # A rule that hangs cannot be interrupted. This prints where it hangs and ends the process.
        faulthandler.dump_traceback_later(settings.max_analysis_seconds, exit=True)
        try:
            handled = pipeline.analyze_due()
        finally:
            faulthandler.cancel_dump_traceback_later()
        rest = 0 if handled else min(rest + _REST_STEP_SECONDS, _LONGEST_REST_SECONDS)
        return max(began + _SHORTEST_ROUND_SECONDS - time.monotonic(), 0) if handled else rest

    return analyze


def _delivery(role: str, store: Store, analyzer: Analyzer, settings: Settings) -> Round:
    # Imported here, so that analysis starts without an HTTP client.
    from loopsight_collector.alerts import Alerts
    from loopsight_collector.delivery import Courier
    from loopsight_collector.mirror import Mirror

    destination = Mirror if role == "mirror" else Alerts
    return Courier(store, destination(store, analyzer, settings)).make_round


def _repeat(work: Round, role: str, dismissed: threading.Event) -> None:
    in_outage = False
    while not dismissed.is_set():
        try:
            rest, in_outage = work(), False
        except UnavailableError as error:
            if not in_outage:
                logger.warning("%s waits for the store: %s", role, error)
            rest, in_outage = _OUTAGE_SECONDS, True
        dismissed.wait(rest)


def _watch_server(dismissed: threading.Event) -> None:
    """The pipe closes however the server ends. A round gets a moment to finish, and no more."""
    os.read(sys.stdin.fileno(), 1)
    dismissed.set()
    time.sleep(_PARTING_SECONDS)
    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1])

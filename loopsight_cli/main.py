"""The commands, and how their errors end."""

import sys
from collections.abc import Callable
from importlib.metadata import version
from io import TextIOWrapper
from typing import Annotated

import typer

from loopsight.errors import LoopsightError
from loopsight.processes import tune_own_process
from loopsight_cli import browse, deleting, files, showcase, stored
from loopsight_cli.bill import bill
from loopsight_cli.check import check
from loopsight_cli.compare import compare
from loopsight_cli.keys import audit, keys
from loopsight_cli.local import local
from loopsight_cli.output import warn
from loopsight_cli.record import record
from loopsight_cli.report import report
from loopsight_cli.serve import serve

app = typer.Typer(
    help="Which of your agent's iterations were wasted, why, what they cost, and whether the fix "
    "worked.",
    add_completion=False,
    pretty_exceptions_enable=False,
)

_PANELS: dict[str, dict[str, Callable[..., None]]] = {
    "Start here": {"local": local, "demo": showcase.demo, "serve": serve},
    "Trace files": {"analyze": files.analyze, "check": check, "record": record},
    "Stored runs": {
        "bill": bill,
        "causes": browse.causes,
        "runs": browse.runs,
        "show": browse.show,
        "compare": compare,
        "report": report,
        "triage": browse.triage,
        "mcp": browse.mcp,
    },
    "Upkeep": {
        "import": stored.import_,
        "export": stored.export,
        "reanalyze": stored.reanalyze,
        "prune": deleting.prune,
        "forget": deleting.forget,
    },
}
for panel, commands in _PANELS.items():
    for name, command in commands.items():
        app.command(name, rich_help_panel=panel)(command)
app.command(rich_help_panel="Access")(audit)
app.add_typer(keys, name="keys", rich_help_panel="Access")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"loopsight {version('loopsight')}")
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    pass


def main() -> None:
    tune_own_process()
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # traces hold more than some locales can show
    try:
        code = app(sys.argv[1:] or ["--help"], prog_name="loopsight", standalone_mode=False)
    except LoopsightError as error:
        warn(str(error))
        code = 2
    except typer.TyperException as error:  # Typer's own report of a bad option takes a screenful
        warn(error.format_message())
        code = 2
    sys.exit(code or 0)

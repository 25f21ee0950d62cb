"""`loopsight serve`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from wsgiref.types import WSGIApplication

    from loopsight.queries.interface import Queries


def _option(panel: str, metavar: str, text: str, default: str | bool = False) -> Any:
    return typer.Option(help=text, metavar=metavar, show_default=default, rich_help_panel=panel)


# Values stay text here: `Settings` parses and checks flags and variables alike.
Text = str | None


def serve(
    context: typer.Context,
    store: Annotated[
        Text, _option("Server", "FILE|URL", "A SQLite file or a mongodb:// URL.", "loopsight.db")
    ] = None,
    config: Annotated[
        Text, _option("Server", "FILE", "Rules, prices and redaction.", "loopsight.toml")
    ] = None,
    host: Annotated[
        Text, _option("Server", "ADDRESS", "Any but loopback needs --api-key.", "127.0.0.1")
    ] = None,
    port: Annotated[Text, _option("Server", "PORT", "0 picks a free one.", "4318")] = None,
    grpc_port: Annotated[
        Text, _option("Server", "PORT", "Also take OTLP over gRPC, usually on 4317.")
    ] = None,
    public_url: Annotated[
        Text, _option("Server", "URL", "Where browsers reach this server, for links.")
    ] = None,
    api_key: Annotated[Text, _option("Access", "KEY", "Guards everything but /healthz.")] = None,
    send_key: Annotated[Text, _option("Access", "KEY", "A second key that can only send.")] = None,
    allowed_hosts: Annotated[
        Text, _option("Access", "NAME,...", "Host names to answer to, besides loopback.")
    ] = None,
    roles: Annotated[
        Text, _option("Operation", "ROLE,...", "ingest, query, analysis, mirror, alerts.", "all")
    ] = None,
    workers: Annotated[Text, _option("Operation", "N", "Analysis processes.", "1")] = None,
    quiet_seconds: Annotated[
        Text, _option("Operation", "N", "A trace that is silent this long is over.", "300")
    ] = None,
    retention_days: Annotated[
        Text, _option("Operation", "N", "Delete traces older than this.", "keep all")
    ] = None,
    max_request_mb: Annotated[
        Text, _option("Operation", "N", "The largest OTLP request, once inflated.", "64")
    ] = None,
    max_backlog: Annotated[
        Text, _option("Operation", "N", "Answer 503 while this many traces wait.", "100000")
    ] = None,
    max_analysis_seconds: Annotated[
        Text, _option("Operation", "N", "Restart a worker that is stuck this long.", "120")
    ] = None,
    mlflow: Annotated[Text, _option("MLflow", "URL", "Mirror every finished run there.")] = None,
    mlflow_public_url: Annotated[
        Text, _option("MLflow", "URL", "Where browsers reach MLflow, for links.")
    ] = None,
    mlflow_experiment: Annotated[
        Text, _option("MLflow", "NAME", "Created if it is missing.", "loopsight")
    ] = None,
    webhook: Annotated[
        Text, _option("Alerts", "URL", "Post new causes and regressions there.")
    ] = None,
    webhook_format: Annotated[Text, _option("Alerts", "FORM", "json or slack.", "json")] = None,
    alert_waste_rate: Annotated[
        Text, _option("Alerts", "SHARE", "Also alert past this share of wasted iterations.")
    ] = None,
) -> None:
    """Receive traces, and serve the dashboard and the query API, on one port.

    Every option is also a variable: --api-key is LOOPSIGHT_API_KEY.
    """
    import loopsight_collector

    given = {name: value for name, value in context.params.items() if value is not None}
    loopsight_collector.serve(loopsight_collector.Settings(**given), pages=dashboard)


def dashboard(queries: "Queries") -> "WSGIApplication":
    """The pages, for `loopsight_collector.serve`, which calls this on the first visit."""
    from loopsight_dashboard import create_app

    return create_app(queries)

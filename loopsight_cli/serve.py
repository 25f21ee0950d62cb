"""`loopsight serve`."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from loopsight.processes import exit_without_collecting

if TYPE_CHECKING:
    from wsgiref.types import WSGIApplication

    from loopsight.queries.interface import Queries


def _option(panel: str, metavar: str, text: str) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel=panel)


_server = partial(_option, "Server")
_access = partial(_option, "Access")
_proxy = partial(_option, "Single sign-on")
_work = partial(_option, "Operation")
_mirror = partial(_option, "MLflow")
_alerts = partial(_option, "Alerts")

# Values stay text here, and defaults are for show: `Settings` reads flags and variables alike.
Text = str | None


def serve(
    context: typer.Context,
    store: Annotated[Text, _server("FILE|URL", "SQLite file or MongoDB URL.")] = "loopsight.db",
    config: Annotated[Text, _server("FILE", "Use this instead of ./loopsight.toml.")] = None,
    host: Annotated[Text, _server("ADDRESS", "Any but loopback needs a key.")] = "127.0.0.1",
    port: Annotated[Text, _server("PORT", "0 picks a free one.")] = "4318",
    grpc_port: Annotated[Text, _server("PORT", "Also take OTLP over gRPC, usually 4317.")] = None,
    public_url: Annotated[Text, _server("URL", "Where browsers reach this server.")] = None,
    api_key: Annotated[Text, _access("KEY", "An admin key. See also `loopsight keys`.")] = None,
    send_key: Annotated[Text, _access("KEY", "A second key that can only send.")] = None,
    allowed_hosts: Annotated[Text, _access("NAME,...", "Host names besides loopback's.")] = None,
    tls_cert: Annotated[Text, _access("FILE", "Serve TLS with this PEM certificate.")] = None,
    tls_key: Annotated[Text, _access("FILE", "The certificate's private key.")] = None,
    trusted_proxies: Annotated[Text, _proxy("ADDRESS,...", "IP addresses or networks.")] = None,
    user_header: Annotated[Text, _proxy("NAME", "Where they name the signed-in user.")] = None,
    user_roles: Annotated[
        Text, _proxy("USER=ROLE,...", "* matches any text. Without this, all may read.")
    ] = None,
    proxy_sign_out: Annotated[Text, _proxy("URL", "Where Sign out leads those users.")] = None,
    roles: Annotated[
        Text, _work("ROLE,...", "What this process does.")
    ] = "ingest,query,analysis,mirror,alerts",
    workers: Annotated[Text, _work("N", "Analysis processes: 2, or 1 on a single core.")] = None,
    quiet_seconds: Annotated[Text, _work("N", "Silence that ends a run with no root.")] = "300",
    retention_days: Annotated[Text, _work("N", "Delete traces older than this.")] = None,
    content_days: Annotated[Text, _work("N", "Keep only the figures of older traces.")] = None,
    max_request_mb: Annotated[Text, _work("N", "The largest request, inflated.")] = "64",
    max_backlog: Annotated[Text, _work("N", "Answer 503 while so many traces wait.")] = "100000",
    max_analysis_seconds: Annotated[Text, _work("N", "Restart a worker stuck so long.")] = "120",
    mlflow: Annotated[Text, _mirror("URL|off", "Mirror every finished run there.")] = None,
    mlflow_public_url: Annotated[Text, _mirror("URL", "Where browsers reach MLflow.")] = None,
    mlflow_experiment: Annotated[Text, _mirror("NAME", "Created if missing.")] = "loopsight",
    webhook: Annotated[Text, _alerts("URL|off", "Post new causes and regressions there.")] = None,
    webhook_format: Annotated[Text, _alerts("json|slack", "The form of a post.")] = "json",
    alert_waste_rate: Annotated[
        Text, _alerts("SHARE", "Also post past this share of wasted iterations, such as 0.1.")
    ] = None,
    alert_spend_rise: Annotated[
        Text,
        _alerts("SHARE", "Also post when a run or a day costs so much more than usual, as 0.5."),
    ] = None,
    alert_daily_budget: Annotated[
        Text, _alerts("USD", "Also post when an agent spends more in a day.")
    ] = None,
) -> None:
    """Receive traces, and serve the dashboard and the query API, on one port.

    Every option is also a variable: --api-key is LOOPSIGHT_API_KEY.
    """
    import loopsight_collector

    typed = {
        name: value
        for name, value in context.params.items()
        if (source := context.get_parameter_source(name)) and source.name == "COMMANDLINE"
    }
    loopsight_collector.serve(loopsight_collector.Settings(**typed), pages=dashboard)
    exit_without_collecting()


def dashboard(queries: "Queries") -> "WSGIApplication":
    """The pages, for `loopsight_collector.serve`, which calls this on the first visit."""
    from loopsight_dashboard import create_app

    return create_app(queries)

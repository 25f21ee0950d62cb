import re

import httpx
import pytest
from playwright.sync_api import expect
from starlette.responses import Response

from loopsight.errors import InputError
from loopsight.queries.remote import RemoteQueries
from loopsight.stores import open_store
from loopsight_collector import Settings
from loopsight_collector.gate import Gate
from loopsight_collector.web.access import AccessCheck
from tests.support.browser import chromium
from tests.support.exports import PROTOBUF, agent_run, export_request, run_id, send
from tests.support.receiver import receiver
from tests.support.server import running_server

KEY, SEND_KEY = "key-to-everything", "key-to-send"
OTLP = [("POST", f"/v1/{signal}") for signal in ("traces", "logs", "metrics")]
PAGES = [
    *(("GET", path) for path in ("/", "/runs/x", "/runs.csv", "/assets/x.css", "/no/such/page")),
    *(("GET", path) for path in ("/_dash-layout", "/_dash-dependencies", "/metrics", "/sign-in")),
    *(("GET", path) for path in ("/healthz/", "/healthz/%2e%2e/metrics", "/api/v1/openapi.json")),
    ("POST", "/_dash-update-component"),
    ("POST", "/sign-in"),
]
integration = pytest.mark.integration


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    env = {"LOOPSIGHT_API_KEY": KEY, "LOOPSIGHT_SEND_KEY": SEND_KEY}
    with running_server(tmp_path_factory.mktemp("guarded"), env=env) as server:
        send(server, agent_run(1, failures=2))
        server.wait_until_analysed()
        yield server


@pytest.fixture(scope="module")
def keyless(tmp_path_factory):
    flags = ["--allowed-hosts", "host.docker.internal", "--public-url", "https://traces.example"]
    with running_server(tmp_path_factory.mktemp("keyless"), *flags) as server:
        yield server


@pytest.fixture
def browser():
    with chromium() as running:
        yield running


def every_route(server):
    api = [
        (method.upper(), re.sub(r"{\w+}", "0", path))
        for path, operations in server.get("openapi.json")["paths"].items()
        for method in operations
    ]
    assert len(api) > 20
    return [*api, *OTLP, *PAGES]


def answered(server, status, **headers):
    """The routes that give this status."""
    with httpx.Client(base_url=server.url, headers=PROTOBUF | headers) as client:
        routes = every_route(server)
        return [route for route in routes if client.request(*route).status_code == status]


@integration
@pytest.mark.parametrize(
    "headers",
    [{}, {"Authorization": "Bearer wrong"}, {"Authorization": KEY}, {"Accept": "text/html"}],
)
def test_every_route_but_healthz_needs_the_key(guarded, headers):
    assert answered(guarded, 401, **headers) == every_route(guarded)
    assert httpx.get(f"{guarded.url}/healthz", headers=headers).status_code == 200


@integration
def test_the_send_key_can_only_send(guarded):
    key = {"Authorization": f"bearer {SEND_KEY}"}
    assert answered(guarded, 200, **key) == OTLP
    assert len(answered(guarded, 403, **key)) == len(every_route(guarded)) - len(OTLP) - 1
    assert httpx.post(f"{guarded.url}/sign-in", data={"key": SEND_KEY}).status_code == 401


@integration
def test_the_client_says_when_a_key_is_missing(guarded):
    with pytest.raises(InputError, match="LOOPSIGHT_API_KEY"):
        RemoteQueries(guarded.url).stats()
    with pytest.raises(InputError, match="can only send"):
        RemoteQueries(guarded.url, SEND_KEY).stats()
    assert RemoteQueries(guarded.url, KEY).stats().runs == 1


@integration
@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "localhost.rebound.example:4318"},
        {"Host": "[bad"},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"},
    ],
)
def test_another_site_can_neither_read_nor_write(keyless, headers):
    assert answered(keyless, 403, **headers) == every_route(keyless)


@integration
@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "LOCALHOST:8080", "Origin": "http://localhost:8080"},
        {"Host": "[::1]:4318"},
        {"Host": "host.docker.internal:4318"},
        {"Host": "traces.example", "Origin": "https://traces.example"},
        {"Origin": "https://traces.example"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"},
    ],
)
def test_tunnels_proxies_and_links_pass(keyless, headers):
    assert keyless.http.get("/api/v1/stats", headers=headers).status_code == 200


@integration
@pytest.mark.parametrize(
    "destination", ["//other.example", "/\\other.example", "https://other.example", "/\t/x", ""]
)
def test_signing_in_never_leads_to_another_site(guarded, destination):
    form = {"key": KEY, "destination": destination}
    response = httpx.post(f"{guarded.url}/sign-in", data=form)
    assert response.status_code == 303
    assert re.fullmatch(r"/([^/\\\s]\S*)?", response.headers["location"])


@integration
def test_a_browser_signs_in_once(guarded, browser):
    page = browser.new_context().new_page()
    wanted = f"{guarded.url}/runs/{run_id(agent_run(1))}?step=2"
    page.goto(wanted)
    page.get_by_label("API key").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("That key is not one of this server's.")

    page.get_by_label("API key").fill(KEY)
    page.get_by_role("button", name="Sign in").click()
    page.get_by_text("Rain in Rome?").first.wait_for()
    assert page.url == wanted
    assert page.context.new_page().goto(f"{guarded.url}/api/v1/stats").status == 200
    [cookie] = page.context.cookies()
    assert cookie["httpOnly"]
    assert KEY not in cookie["value"]


@integration
def test_a_page_in_the_users_browser_cannot_reach_a_keyless_server(keyless, browser):
    attempts = """async ([url, body]) => {
        const tried = (...request) => fetch(...request).then(reply => reply.type, () => "blocked");
        const post = {method: "POST", body: new Uint8Array(body)};
        return [
            await tried(`${url}/api/v1/runs`),
            await tried(`${url}/v1/traces`, {...post, mode: "no-cors"}),
            await tried(`${url}/v1/traces`, {
                ...post, headers: {"Content-Type": "application/x-protobuf"}}),
        ];
    }"""
    with receiver(lambda _: (200, b"<p>Another site")) as other_site:
        page = browser.new_page()
        page.goto(other_site)
        outcomes = page.evaluate(attempts, [keyless.url, list(export_request(agent_run(1)))])
    assert "cors" not in outcomes
    assert keyless.get("stats") == {"spans": 0, "runs": 0, "pending": 0}


@pytest.mark.parametrize(("allowed", "status"), [("", 200), ("traces.example", 403)])
async def test_off_loopback_any_name_passes_unless_names_are_listed(allowed, status):
    settings = Settings(host="0.0.0.0", api_key=KEY, allowed_hosts=allowed)
    gate = Gate(open_store(":memory:"), settings)
    transport = httpx.ASGITransport(AccessCheck(Response(), [], gate, settings))
    async with httpx.AsyncClient(transport=transport) as client:
        response = await client.get("http://loopsight/", headers={"Authorization": f"Bearer {KEY}"})
    assert response.status_code == status
    assert response.headers["x-frame-options"] == "SAMEORIGIN"

"""Requests that would take the server's memory are refused, and it goes on serving."""

import gzip
import resource
import select
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache

import psutil
import pytest
import zstandard

from tests.support.exports import JSON, PROTOBUF, agent_run, export_request, send
from tests.support.programs import wait_until
from tests.support.server import running_server

pytestmark = [
    pytest.mark.integration,
    pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux"),
]

MIB = 1 << 20
GZIP = {"Content-Encoding": "gzip"}
ZSTD = {"Content-Encoding": "zstd"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with running_server(tmp_path_factory.mktemp("server")) as server:
        cap = psutil.Process(server.process.pid).memory_info().data + 600 * MIB
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (cap, cap))
        yield server
        send(server, agent_run(1))
        assert server.wait_until_analysed()["runs"] == 1
    assert "MemoryError" not in server.log.read_text()


@cache
def bomb():
    """Four gigabytes in four megabytes."""
    return gzip.compress(bytes(64 * MIB)) * 64


def field(number, content):
    """A length-delimited protobuf field, which can nest deeper than the library would write."""
    length, prefix = len(content), [number << 3 | 2]
    while length > 127:
        prefix.append(length & 127 | 128)
        length >>= 7
    return bytes([*prefix, length]) + content


def status_of(server, body, headers):
    return server.http.post("/v1/traces", content=body, headers=headers).status_code


@pytest.mark.parametrize("kind", [PROTOBUF, JSON])
def test_a_gzip_bomb(server, kind):
    assert status_of(server, bomb(), kind | GZIP) == 413


def test_a_zstd_bomb(server):
    assert status_of(server, zstandard.compress(bytes(64 * MIB)) * 64, PROTOBUF | ZSTD) == 413


def test_many_gzip_bombs_at_once(server):
    with ThreadPoolExecutor(24) as pool:
        statuses = set(pool.map(lambda _: status_of(server, bomb(), PROTOBUF | GZIP), range(24)))
    assert 413 in statuses
    assert statuses <= {413, 503}


def test_a_body_over_the_limit_with_no_length_given(server):
    assert status_of(server, (bytes(MIB) for _ in range(65)), PROTOBUF) == 413


def test_deeply_nested_json(server):
    assert status_of(server, b'{"resourceSpans":' + b"[" * 1_000_000, JSON) == 400


def test_deeply_nested_protobuf(server):
    value = b""
    for _ in range(5000):
        value = field(5, field(1, value))
    span = field(1, b"t" * 16) + field(2, b"s" * 8) + field(9, field(1, b"key") + field(2, value))
    assert status_of(server, field(1, field(2, field(2, span))), PROTOBUF) == 400


def test_millions_of_empty_parts(server):
    spans = field(1, field(2, field(2, b"") * 30_000_000))
    assert status_of(server, gzip.compress(spans, 1), PROTOBUF | GZIP) == 400
    groups = b'{"resourceSpans":[' + b"{}," * 20_000_000 + b"{}]}"
    assert status_of(server, gzip.compress(groups, 1), JSON | GZIP) == 400


def test_endless_headers(server):
    with socket.create_connection(("127.0.0.1", server.http.base_url.port)) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nCookie: " + b"x" * 100_000)
        assert connection.recv(10) == b"HTTP/1.1 4"


def test_a_body_that_is_cut_short(server):
    whole = export_request(agent_run(2))
    assert status_of(server, whole[:-20], PROTOBUF) == 400
    assert status_of(server, gzip.compress(whole)[:-4], PROTOBUF | GZIP) == 400
    assert status_of(server, zstandard.compress(whole)[:-4], PROTOBUF | ZSTD) == 400
    assert server.get("stats")["pending"] == 0


def test_a_large_body_for_the_query_api(server):
    assert server.http.post("/api/v1/compare", json={"before": " " * 2 * MIB}).status_code == 413


def begin_upload(server, length):
    connection = socket.create_connection(("127.0.0.1", server.http.base_url.port))
    lines = ["POST /v1/traces HTTP/1.1", "Host: localhost", f"Content-Length: {length}"]
    connection.sendall("\r\n".join([*lines, "Content-Type: application/json", "", ""]).encode())
    return connection


def test_a_length_over_the_limit_is_refused_before_the_body(server):
    with begin_upload(server, 64 * MIB + 1) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_bytes_in_flight_are_bounded_and_freed_when_senders_hang_up(tmp_path):
    with running_server(tmp_path, "--max-request-mb", 1, "--roles", "ingest") as server:
        with ExitStack() as stack:
            uploads = [stack.enter_context(begin_upload(server, MIB)) for _ in range(4)]
            for upload in uploads:
                upload.sendall(bytes(MIB - 1))
            [answered, *_], _, _ = select.select(uploads, [], [], 50)
            assert answered.recv(12) == b"HTTP/1.1 503"
        largest = b" " * (MIB - 2) + b"{}"
        wait_until(lambda: status_of(server, largest, JSON) == 200)

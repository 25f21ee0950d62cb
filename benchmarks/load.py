"""Send seeded, realistic agent traces to an OTLP/HTTP endpoint on this machine.

    python -m benchmarks.load --url http://127.0.0.1:4318/v1/traces --runs 100

Payloads are built before the clock starts. Prints one JSON object, and exits 1 unless every span
was acknowledged. The seed fixes ids and content; times fall in the last hour.
"""

import argparse
import http.client
import json
import time
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import asdict, dataclass, field
from urllib.parse import urlsplit

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from benchmarks.workloads import Batch, build_runs, in_order

_DEADLINE_SECONDS = 300.0
_LOOPBACK = ("127.0.0.1", "::1", "localhost")


@dataclass(slots=True)
class Sent:
    spans: int = 0
    bytes: int = 0
    acknowledged: int = 0
    seconds: float = 0.0
    throttled: int = 0
    errors: list[str] = field(default_factory=list)


def send(
    url: str, batches: Iterable[Batch], headers: Mapping[str, str], connections: int = 1
) -> Sent:
    """POST the batches, waiting out 429 and 503 as an exporter does."""
    target = urlsplit(url)
    if target.scheme != "http" or target.hostname not in _LOOPBACK:
        raise ValueError("the URL must be http:// on 127.0.0.1, [::1] or localhost")
    address, path = (target.hostname, target.port or 80), target.path or "/v1/traces"
    headers = {"Content-Type": "application/x-protobuf", **headers}
    started = time.monotonic()

    def post(batch: Batch) -> Sent:
        sent, backoff = Sent(batch.spans, len(batch.body)), 0.25
        while (left := started + _DEADLINE_SECONDS - time.monotonic()) > 0:
            with closing(http.client.HTTPConnection(*address, timeout=left)) as connection:
                try:
                    connection.request("POST", path, batch.body, headers)
                    response = connection.getresponse()
                    body = response.read()
                except (OSError, http.client.HTTPException) as error:
                    sent.errors.append(repr(error))
                    return sent
            if response.status == 200:
                reply = ExportTraceServiceResponse.FromString(body)
                sent.acknowledged = batch.spans - reply.partial_success.rejected_spans
                return sent
            if response.status not in (429, 503):
                sent.errors.append(f"HTTP {response.status}: {body[:200]!r}")
                return sent
            sent.throttled += 1
            asked = response.getheader("Retry-After", "")
            time.sleep(min(max(int(asked) if asked.isdecimal() else 0, backoff), left))
            backoff = min(backoff * 2, 4.0)
        sent.errors.append("the deadline passed")
        return sent

    with ThreadPoolExecutor(connections) as pool:
        parts = list(pool.map(post, batches))
    return Sent(
        spans=sum(part.spans for part in parts),
        bytes=sum(part.bytes for part in parts),
        acknowledged=sum(part.acknowledged for part in parts),
        seconds=round(time.monotonic() - started, 3),
        throttled=sum(part.throttled for part in parts),
        errors=sorted({error for part in parts for error in part.errors}),
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--url", required=True, help="such as http://127.0.0.1:4318/v1/traces")
    parser.add_argument("--runs", type=int, default=500, help="1 to 10,000")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--header", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--connections", type=int, default=1, help="1 to 16")
    args = parser.parse_args()
    if not (1 <= args.runs <= 10_000 and 1 <= args.connections <= 16):
        parser.error("--runs or --connections is out of range")
    if not all("=" in header for header in args.header):
        parser.error("--header takes NAME=VALUE")
    headers = dict(header.split("=", 1) for header in args.header)
    try:
        sent = send(args.url, in_order(build_runs(args.runs, args.seed)), headers, args.connections)
    except ValueError as error:
        parser.error(str(error))
    print(json.dumps(asdict(sent)))
    return int(sent.acknowledged != sent.spans)


if __name__ == "__main__":
    raise SystemExit(main())

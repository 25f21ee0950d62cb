import gzip
import json
import lzma
import tracemalloc

import pytest
import zstandard
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData

from loopsight.files import FileReader
from loopsight.files.formats.otlp_binary import MAX_INFLATED_BYTES
from loopsight.otlp import Redactor, to_json
from tests.support.traces import Call, conversation, story_trace

TRACES = [story_trace(Call("search", {"q": "Zürich 天气"}, "Found"), number=n) for n in (1, 2, 3)]
REQUESTS = [trace.request() for trace in TRACES]
LINES = [json.dumps(request, ensure_ascii=False) for request in REQUESTS]
JSON_LINES = "\n".join(LINES) + "\n"
PROTOBUF = [trace.chunks()[0].data for trace in TRACES]
EXPECTED = to_json(chunk for trace in TRACES for chunk in trace.chunks())
MESSAGES = conversation([Call("search", {}, "Found")])
SUM = {"name": "gen_ai.client.token.usage", "sum": {"data_points": [{"as_int": 7}]}}
METRICS = MetricsData(resource_metrics=[{"scope_metrics": [{"metrics": [SUM]}]}])
UNTRACED = LogsData(resource_logs=[{"scope_logs": [{"log_records": [{"time_unix_nano": 1}]}]}])
OTHER_SIGNALS = [METRICS.SerializeToString(), UNTRACED.SerializeToString()]


def framed(requests):
    return b"".join(len(request).to_bytes(4) + request for request in requests)


FORMS = {
    "json lines": JSON_LINES.encode(),
    "no last line end": JSON_LINES.rstrip().encode(),
    "byte-order mark": JSON_LINES.encode("utf-8-sig"),
    "joined files with marks": b"".join(f"{line}\n".encode("utf-8-sig") for line in LINES),
    "utf-16 from powershell": JSON_LINES.replace("\n", "\r\n").encode("utf-16"),
    "windows line ends": JSON_LINES.replace("\n", "\r\n").encode(),
    "blank lines": ("\n\n" + JSON_LINES.replace("\n", "\n  \n")).encode(),
    "with metrics": f'{{"resourceMetrics": []}}\n{JSON_LINES}'.encode(),
    "array": json.dumps(REQUESTS).encode(),
    "indented array": json.dumps(REQUESTS, indent=2).encode(),
    "array with an item a line": ("[\n" + ",\n".join(LINES) + "\n]").encode(),
    "indented documents": "\n".join(json.dumps(each, indent=2) for each in REQUESTS).encode(),
    "one document": json.dumps(EXPECTED).encode(),
    "protobuf": b"".join(PROTOBUF),
    "protobuf from the collector": framed(PROTOBUF),
    "with metrics and plain logs between": framed([PROTOBUF[0], *OTHER_SIGNALS, *PROTOBUF[1:]]),
    "zstd frames of protobuf": framed(map(zstandard.compress, [*OTHER_SIGNALS, *PROTOBUF])),
    "zstd frames of json": framed(zstandard.compress(line.encode()) for line in LINES),
    "a resource on each line": (
        '{"resourceSpans": [\n' + ",\n".join(map(json.dumps, EXPECTED["resourceSpans"])) + "\n]}"
    ).encode(),
    "a span on each line": "\n".join(LINES)
    .replace('"spans": [{"traceId"', '"spans": [\n{"traceId"')
    .replace('"test"}]}', '"test"}\n]}')
    .encode(),
}


def read(*paths):
    reader = FileReader(Redactor())
    return list(reader.read(paths)), reader


def write(folder, content, name="traces.json"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize(
    "pack",
    [bytes, gzip.compress, lzma.compress, zstandard.compress],
    ids=["plain", "gz", "xz", "zst"],
)
@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_file_reads_the_same(tmp_path, form, pack):
    chunks, reader = read(write(tmp_path, pack(FORMS[form])))
    assert (to_json(chunks), reader.problems) == (EXPECTED, [])


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(MESSAGES),
        json.dumps(MESSAGES, indent=1),
        json.dumps({"messages": MESSAGES}, indent=1),
        json.dumps([{"messages": MESSAGES}]),
        json.dumps([MESSAGES]),
        "\n".join(map(json.dumps, MESSAGES)),
    ],
)
def test_every_form_of_a_transcript_is_the_same_trace(tmp_path, text):
    [plain], _ = read(write(tmp_path, json.dumps({"messages": MESSAGES})))
    assert read(write(tmp_path, text))[0] == [plain]


def test_two_different_transcripts_with_one_name_are_two_traces(tmp_path):
    lines = [json.dumps({"id": "a", "messages": MESSAGES[:end]}) for end in (2, 4, 4)]
    chunks, _ = read(write(tmp_path, "\n".join(lines)))
    assert len({chunk.trace_id for chunk in chunks}) == 2


@pytest.mark.parametrize("position", [0, 1, 3])
@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (LINES[0][:50].encode(), "the JSON is cut short"),
        (b"starting up", "not valid JSON"),
        (b'{"note": 1}', "not a trace, log or transcript"),
        ('{"note": "Zürich"}'.encode("cp1252"), "not UTF-8 text"),
        (b'{"a":' * 100_000, "the JSON is nested too deeply"),
    ],
    ids=lambda value: str(value)[:14],
)
def test_a_bad_line_is_named_and_the_good_ones_are_kept(tmp_path, bad, cause, position):
    lines = [line.encode() for line in LINES]
    lines.insert(position, bad)
    chunks, reader = read(path := write(tmp_path, b"\n".join(lines)))
    [problem] = reader.problems
    assert problem.startswith(f"{path}:{position + 1}: {cause}")
    assert to_json(chunks) == EXPECTED


def test_a_frame_that_inflates_past_the_limit_is_refused_and_the_others_are_kept(tmp_path):
    bomb = zstandard.compress(bytes(MAX_INFLATED_BYTES + 1))
    chunks, reader = read(path := write(tmp_path, framed([bomb, *PROTOBUF])))
    assert reader.problems == [
        f"{path}: request 1: one compressed request may inflate to at most 256 MiB"
    ]
    assert to_json(chunks) == EXPECTED


def test_a_stream_of_several_zstd_frames_is_read_to_its_end(tmp_path):
    frames = b"".join(zstandard.compress(f"{line}\n".encode()) for line in LINES)
    assert to_json(read(write(tmp_path, frames))[0]) == EXPECTED


def test_a_cut_array_keeps_its_whole_items(tmp_path):
    text = json.dumps(REQUESTS, indent=1)[:-200]
    chunks, reader = read(path := write(tmp_path, text))
    assert len(chunks) == 2
    assert reader.problems == [f"{path}:{text.rstrip().count(chr(10)) + 1}: the JSON is cut short"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "the file is empty"),
        (gzip.compress(JSON_LINES.encode())[:60], "the gzip data is cut short"),
        (zstandard.compress(JSON_LINES.encode())[:-20], "the zstd data is cut short"),
        (PROTOBUF[0][:-5], "the protobuf is cut short"),
        (b"name,age\nAda,36\n", "not valid JSON"),
        (b"\x89PNG\r\n\x1a\n\x00\x00", "not valid JSON"),
        (json.dumps([{"role": "user", "content": "Hi"}]).encode(), "no assistant message"),
        (json.dumps(MESSAGES * 26_000).encode(), "at most 100,000 messages"),
        (f'{{"loopsightExport": 2}}\n{JSON_LINES}'.encode(), "a newer Loopsight"),
        (f'{{"loopsightExport": null}}\n{JSON_LINES}'.encode(), "must be a format's number"),
    ],
    ids=lambda value: str(value)[:14],
)
def test_a_file_that_cannot_be_read_gets_one_line(tmp_path, content, cause):
    chunks, reader = read(path := write(tmp_path, content))
    [problem] = reader.problems
    assert (chunks, problem.startswith(str(path)), cause in problem) == ([], True, True)


def test_a_folder_is_read_in_depth_and_other_files_are_passed_over(tmp_path):
    (tmp_path / "deep").mkdir()
    (tmp_path / ".git").mkdir()
    write(tmp_path, LINES[0], "a.json")
    write(tmp_path / "deep", gzip.compress(PROTOBUF[1]), "b.pb.gz")
    write(tmp_path / ".git", LINES[2], "c.json")
    notes = write(tmp_path, "# Notes", "README.md")
    settings = write(tmp_path, '{"theme": "dark"}', "settings.json")
    chunks, reader = read(tmp_path)
    assert (len(chunks), reader.problems, reader.skipped) == (2, [], [str(notes), str(settings)])


@pytest.mark.parametrize(("start", "between", "end"), [("", "\n", ""), ("[", ",", "]")])
def test_a_long_file_is_never_held_whole(tmp_path, start, between, end):
    padded = json.dumps(REQUESTS[0] | {"padding": "x" * 100_000})
    path = write(tmp_path, start + between.join([padded] * 400) + end)
    tracemalloc.start()
    count = sum(1 for _ in FileReader(Redactor()).read([path]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 400
    assert peak < path.stat().st_size / 2

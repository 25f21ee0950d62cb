import ast
import json
import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from loopsight.analysis.analyzer import Analyzer
from loopsight.otlp import Redactor, decode_document, read_spans, to_json
from tests.support.traces import Call, Trace, counted, story_trace

# Made up here, in pieces, so that no scanner takes this file for a leak.
BODY = "Ab1" * 12
SECRETS = {
    "sk-proj-" + BODY: "{}",
    "sk" + "_live_" + BODY: "{}",
    "AKIA" + "A1" * 8: "{}",
    "AIza" + BODY[:35]: "{}",
    **{prefix + BODY: "{}" for prefix in ("ghp_", "gho_", "ghs_", "github_pat_", "hf_", "xoxb-")},
    f"eyJ{BODY}.eyJ{BODY}.{BODY}": "{}",
    BODY + "t": "Authorization: Bearer {}",
    BODY + "p": "postgres://app:{}@db/shop",
    BODY + "k": '{{"api_key": "{}"}}',
    BODY + "w": '{{"password": "{}"}}',
    BODY + "\n" + BODY: "-----BEGIN RSA PRIVATE" + " KEY-----\n{}\n-----END",
}


def stored(trace, redactor):
    return decode_document(trace.request(), "spans", redactor).chunks


def through(redactor, text):
    trace = Trace()
    trace.span("s", {"text": text})
    return read_spans(stored(trace, redactor))[0].attributes["text"]


@pytest.mark.parametrize("secret", SECRETS, ids=lambda secret: secret[:6] + secret[-1])
def test_a_known_secret_is_replaced_in_text_and_in_json_inside_json(secret):
    text = "Use this:\n" + SECRETS[secret].format(secret) + " now"
    plain = through(Redactor(), text)
    nested = through(Redactor(), json.dumps([json.dumps({"text": text})]))
    assert BODY[:8] not in plain + nested
    assert "A1A1" not in plain + nested
    assert re.fullmatch(r"Use this:\n.*\[redacted:[a-p]{12}\].* now", plain, re.DOTALL)
    assert "[redacted:" in json.loads(json.loads(nested)[0])["text"]


@pytest.mark.parametrize(
    "text",
    [
        "a task-list-with-a-very-long-name-indeed-1",
        "pip install sk-learn-compatible-estimators",
        "write to help@example.com, or see http://example.com:8080/a@b",
        '{"password": {"type": "string"}}',
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert through(Redactor(), text) == text


def test_every_place_that_holds_text_is_redacted():
    secret = "sk-" + BODY
    trace = Trace(note=secret)
    trace.span(secret, {"deep": [{"in": secret}]}, error=secret, events=[("e", {"a": secret})])
    trace.log(trace.spans[0]["spanId"], "e", {"body": secret})
    assert not any(BODY.encode() in chunk.data for chunk in trace.chunks())


def test_redaction_neither_invents_nor_hides_a_repeat():
    calls = [Call("get_usage", {"key": f"sk-{BODY}{n}"}, "12 requests") for n in (1, 2, 2)]
    trace = story_trace(*calls)
    run = Analyzer().analyze(trace.id, stored(trace, Redactor()), over=True).run
    assert counted(run) == [(2, "duplicate_call")]


def test_a_users_pattern_sees_through_escapes_and_leaves_json_whole():
    redactor = Redactor([re.compile(r"\d{16}"), re.compile("Müller")])
    text = json.dumps({"arguments": json.dumps({"card": 1234567812345678, "name": "Frau Müller"})})
    arguments = json.loads(json.loads(through(redactor, text))["arguments"])
    assert re.fullmatch(r"\[redacted:\w+\]", arguments["card"])
    assert re.fullmatch(r"Frau \[redacted:\w+\]", arguments["name"])


def test_redacting_an_export_again_changes_nothing():
    redactor = Redactor([re.compile(r"[a-z]{8,}")])
    trace = Trace()
    trace.span("s", {"text": " ".join(form.format(s) for s, form in SECRETS.items())})
    once = to_json(stored(trace, redactor))
    assert to_json(decode_document(once, "spans", redactor).chunks) == once


def test_the_salt_changes_the_digest_and_known_shapes_can_be_switched_off():
    secret = "sk-" + BODY
    assert through(Redactor(salt="a"), secret) != through(Redactor(salt="b"), secret)
    assert through(Redactor(secrets=False), secret) == secret


HIDDEN = r"\[redacted:[a-p]{12}\]"
DIGITS = Redactor([re.compile(r"\d{3,}")])
SECRET_NAMES = [
    "password",
    "Password",
    "PASSWORD",
    "db_password",
    "newPassword",
    "password2",
    "password_confirmation",
    "passwd",
    "passphrase",
    "api_key",
    "apiKey",
    "APIKey",
    "apikey",
    "X-API-Key",
    "OPENAI_API_KEY",
    "api_keys",
    "client_secret",
    "aws_secret_access_key",
    "privateKey",
    "access_token",
    "refreshToken",
    "developer_token",
    "token",
    "Authorization",
    "Set-Cookie",
    "credentials",
    "tool.arguments.password",
    "tool.arguments.passwords.0",
    "password.value",
    "http.request.header.authorization",
    "API Key",
    "user[password]",
]
LOOK_ALIKES = [
    "max_tokens",
    "input_tokens",
    "gen_ai.usage.output_tokens",
    "llm.token_count.prompt",
    "token_type",
    "gen_ai.token.type",
    "next_page_token",
    "time_to_first_token",
    "eos_token",
    "key",
    "sort_key",
    "keyword",
    "secretary",
    "password_policy",
    "secret_name",
    "organization",
    "authorization_url",
    "PWD",
]


def put(target, value):
    """Write a value as OTLP's own maps and arrays."""
    if isinstance(value, dict):
        target.kvlist_value.SetInParent()
        for key, item in value.items():
            put(target.kvlist_value.values.add(key=key).value, item)
    elif isinstance(value, list):
        target.array_value.SetInParent()
        for item in value:
            put(target.array_value.values.add(), item)
    elif value is not None:
        kinds = {str: "string", bytes: "bytes", bool: "bool", int: "int", float: "double"}
        setattr(target, f"{kinds[type(value)]}_value", value)


def take(source):
    kind = source.WhichOneof("value")
    if kind == "kvlist_value":
        return {pair.key: take(pair.value) for pair in source.kvlist_value.values}
    if kind == "array_value":
        return [take(item) for item in source.array_value.values]
    return kind and getattr(source, kind)


def as_attribute(value, key="arguments", redactor=None):
    data = TracesData()
    put(
        data.resource_spans.add().scope_spans.add().spans.add().attributes.add(key=key).value, value
    )
    data = TracesData.FromString((redactor or Redactor()).serialize(data))
    return take(data.resource_spans[0].scope_spans[0].spans[0].attributes[0].value)


@pytest.mark.parametrize("name", SECRET_NAMES)
def test_a_secret_name_hides_its_whole_value_alike_in_every_form(name):
    secret = 'correct "horse" it\'s \\ bättery\n'
    hidden = as_attribute(secret, key=name)
    assert re.fullmatch(HIDDEN, hidden)
    assert as_attribute([{"deep": {name: [secret]}}]) == [{"deep": {name: [hidden]}}]
    assert as_attribute(secret.encode(), key=name) == hidden
    for write in (json.dumps, repr, lambda value: f"It's {json.dumps(json.dumps(value))} now"):
        assert as_attribute(write({name: secret, "n": 1})) == write({name: hidden, "n": 1})


@pytest.mark.parametrize("name", LOOK_ALIKES)
def test_a_name_that_only_looks_like_a_secrets_keeps_its_value(name):
    for value in ("some ordinary words", 123456789):
        beside_a_secret = {name: value, "password": "x"}
        assert as_attribute(beside_a_secret)[name] == value
        assert json.loads(as_attribute(json.dumps(beside_a_secret)))[name] == value


@pytest.mark.parametrize(
    "value",
    [
        {"properties": {"password": {"type": "string", "minLength": 8}}, "required": ["password"]},
        {"password": None, "secret": True, "api_key": ""},
        {"logprobs": [{"token": "Hello"}]},
        {"password": "***", "api_key": "[REDACTED]"},
    ],
)
def test_schemas_flags_words_and_masks_are_no_secrets(value):
    assert as_attribute(value) == value
    assert as_attribute(json.dumps(value)) == json.dumps(value)


@pytest.mark.parametrize(
    "code",
    [
        "def login(password: str, token=None): connect(password=password, api_key=self.api_key)",
        'password = input("Password: ") or getpass("Your password: ")',
        'if password == "": url = "/in?password=" + password + "&a=1"',
        'body = {"password": password, "token": form["token"]}',
        '<input type={hidden ? "password" : "text"} />',
        "export API_KEY=$API_KEY",
    ],
)
def test_code_that_only_names_a_secret_is_left_alone(code):
    assert as_attribute(code) == code
    assert as_attribute(json.dumps({"file": code})) == json.dumps({"file": code})


@pytest.mark.parametrize(
    "form",
    [
        "Login(user='ann', password='%s')",
        "user='ann' password='%s'",
        'const settings = { apiKey: "%s" };',
        "DB_PASSWORD=%s ./start",
        "GET /v1/maps?q=rome&api_key=%s&page=2",
        '{\n  "password" : "%s"\n}',
        '{"user": "ann", "password": "%s',
        'Sent {"password": {"old": "%s"}} twice',
        r'{"body": "{\u0022password\u0022:\u0022%s\u0022}"}',
    ],
)
def test_a_named_value_is_found_in_code_urls_and_cut_text(form):
    expected = form % as_attribute("hunter2", key="password")
    assert as_attribute(form % "hunter2") == expected.replace(r"\u0022", r"\"")
    assert as_attribute((form % "hunter2").encode()) == as_attribute(form % "hunter2").encode()


@pytest.mark.parametrize("place", ["resource", "scope", "span", "event", "link", "log", "body"])
def test_a_map_is_redacted_wherever_it_stands(place):
    spans, logs = TracesData(), LogsData()
    group = spans.resource_spans.add()
    scope = group.scope_spans.add()
    span = scope.spans.add()
    record = logs.resource_logs.add().scope_logs.add().log_records.add()
    owners = {"resource": group.resource, "scope": scope.scope, "span": span, "log": record}
    owners |= {"event": span.events.add(), "link": span.links.add()}
    target = record.body if place == "body" else owners[place].attributes.add(key="a").value
    put(target, {"login": [{"password": "open sesame"}]})

    data = Redactor().serialize(spans) + Redactor().serialize(logs)

    assert b"sesame" not in data
    assert b"[redacted:" in data


def test_numbers_are_hidden_by_name_or_pattern_alike_in_a_map_and_in_json():
    value = {"password": 12, "card": 4111111111111111, "as_double": 4111111111111111.0, "n": 7}
    hidden = as_attribute(value, redactor=DIGITS)
    assert hidden == json.loads(as_attribute(json.dumps(value), redactor=DIGITS))
    assert re.fullmatch(HIDDEN * 2, hidden["password"] + hidden["card"])
    assert (hidden["as_double"], hidden["n"]) == (hidden["card"], 7)
    assert hidden["password"] != as_attribute("12", key="password")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("gen_ai.usage.input_tokens", 123456),
        ("llm.token_count.prompt", "123456"),
        ("promptTokenCount", 123456),
        ("created", 1780000000),
        ("timestamp", "2026-06-01T12:00:00.123Z"),
        ("gen_ai.request.model", "gpt-4o-2024-08-06"),
        ("id", "call_123456"),
        ("score", 0.123456),
    ],
)
def test_a_pattern_for_digits_spares_counts_times_models_and_ids(name, value):
    assert as_attribute(value, key=name, redactor=DIGITS) == value
    text = json.dumps({name: value})
    assert as_attribute(text, redactor=DIGITS) == text


def test_a_pattern_for_every_digit_changes_no_figure_or_finding():
    calls = [Call("get_order", {"order": number}, "Sent on day 12") for number in (41, 42, 42)]
    trace = story_trace(*calls)

    def figures(redactor):
        run = Analyzer().analyze(trace.id, stored(trace, redactor), over=True).run
        return counted(run), run.input_tokens, run.cost_usd, run.duration_ms, run.tool_calls

    assert figures(Redactor([re.compile(r"\d+")])) == figures(Redactor())


def test_text_escaped_past_all_reason_is_hidden_whole():
    text = '{"password": "open sesame"}'
    for _ in range(40):
        text = '["{}"]'.format(text.replace("\\", r"\u005c").replace('"', r"\u0022"))
    assert "sesame" not in Redactor([re.compile("unused")]).redact(text)


pieces = st.sampled_from([*"\\\"'{}[]:,= \n?&é😀a1", "password", "API_KEY", "1234", "sk-" + BODY])
texts = st.lists(pieces, max_size=12).map("".join)
values = st.recursive(
    texts | st.integers(-(10**6), 10**6) | st.booleans() | st.none(),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["password", "token", "new", "a"]), inner, max_size=3)
        | inner.map(json.dumps)
        | inner.map(repr)
    ),
    max_leaves=8,
)
redactors = st.sampled_from([Redactor(), DIGITS])


@pytest.mark.parametrize("place", range(3))
@pytest.mark.parametrize("secret", SECRETS, ids=lambda secret: secret[:6] + secret[-1])
def test_a_secret_is_found_anywhere_in_a_history_that_repeats(secret, place):
    history = [{"content": "Hello", "role": "user"} for _ in range(3)]
    history[place]["content"] = SECRETS[secret].format(secret)
    trace = Trace()
    for length in (1, 2, 3, 3):
        trace.span("chat", {"gen_ai.input.messages": json.dumps(history[:length])})
    [chunk] = stored(trace, Redactor())
    assert b"[redacted:" in chunk.data
    assert secret[-12:].encode() not in chunk.data


@settings(max_examples=200)
@given(values, redactors)
def test_a_map_its_json_and_its_repr_are_redacted_alike_and_stay_valid(value, redactor):
    hidden = as_attribute([value], redactor=redactor)
    assert json.loads(as_attribute(json.dumps([value]), redactor=redactor)) == hidden
    assert ast.literal_eval(as_attribute(repr([value]), redactor=redactor)) == hidden


@settings(max_examples=200)
@given(values, redactors)
@example("1234sk-" + BODY, DIGITS)
def test_redacting_twice_changes_nothing(value, redactor):
    once = as_attribute(value, redactor=redactor)
    assert as_attribute(once, redactor=redactor) == once


@given(texts, texts, st.lists(st.sampled_from([json.dumps, repr]), max_size=4))
def test_secrets_stay_equal_or_apart_and_unseen_at_any_depth(one, other, wrappers):
    def hidden(secret):
        value = {"password": f"S3{secret}S3"}
        for wrap in wrappers:
            value = {"in": wrap(value)}
        return str(as_attribute(value))

    assert "S3" not in hidden(one)
    assert (hidden(one) == hidden(other)) == (one == other)

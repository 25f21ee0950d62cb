import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loopsight.text import differences, parse_json


def test_only_the_words_that_differ_are_marked():
    pairs = differences("fly to Rome on May 1", "fly to Oslo on May 12")
    assert [(old, new) for old, new in pairs if old != new] == [("Rome", "Oslo"), ("1", "12")]


def test_where_two_excerpts_were_cut_is_not_shown_as_a_difference():
    text = "Serve the customer well, and keep to the policy on refunds"
    shared = "Serve the customer well, and keep to…"
    assert differences(f"{text[:50]}…", f"Now: 12:00. {text[:38]}…") == [
        ("", "Now: 12:00. "),
        (shared, shared),
    ]


@settings(derandomize=True, max_examples=100)
@given(st.text("ab \n{", max_size=30), st.text("ab \n{", max_size=30))
def test_the_pieces_add_up_to_both_texts(one, other):
    pairs = differences(one, other)
    assert ("".join(old for old, _ in pairs), "".join(new for _, new in pairs)) == (one, other)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("[123456789012345678901234567890]", [123456789012345678901234567890]),
        ('{"cut": "\\ud83d"}', {"cut": "\ufffd"}),
        ("[Infinity]", [float("inf")]),
    ],
)
def test_odd_json_is_read_without_loss(text, value):
    assert parse_json(text) == value


@pytest.mark.parametrize("text", ["NaN", "12e4567", "{", "", "[" * 101 + "]" * 101, "[" * 5000])
def test_what_is_no_usable_json_stays_text(text):
    assert parse_json(text) == text

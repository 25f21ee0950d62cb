"""The scores that a span carries, as evaluation events or as OpenInference's attributes."""

import math
from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any, get_args

from loopsight.analysis.readers.facts import read_name
from loopsight.model.scores import MAX_SCORE_NAME, MAX_SCORE_NOTE, Score, ScoreSource
from loopsight.otlp import Span, evaluations
from loopsight.otlp.spans import Attributes

_EPOCH = datetime.fromtimestamp(0, UTC)
_FEEDBACK_FIELDS = {
    "name": evaluations.NAME,
    "score": evaluations.VALUE,
    "label": evaluations.LABEL,
    "explanation": evaluations.EXPLANATION,
    "identifier": evaluations.AUTHOR,
}
_VERDICTS = {
    **dict.fromkeys(("pass", "passed", "true", "yes", "correct", "success", "thumbs_up"), 1.0),
    **dict.fromkeys(("fail", "failed", "false", "no", "incorrect", "failure", "thumbs_down"), 0.0),
}


def read_scores(span: Span) -> list[Score]:
    if span.judges_another_trace:
        return []
    results = [
        (result, event.time_ns or span.end_ns)
        for event in span.events
        if event.name == evaluations.EVENT or evaluations.NAME in event.attributes
        for result in (event.attributes, *_feedback(event.attributes))
    ]
    if evaluations.OPENINFERENCE_KIND in span.attributes:
        results += [(result, span.end_ns) for result in _feedback(span.attributes)]
    return [score for each in results if (score := _score(*each))] if results else []


def _feedback(attributes: Attributes) -> Iterable[Attributes]:
    """OpenInference's flattened results, each with the attributes of an evaluation event."""
    names = "".join(attributes)
    if "eval" not in names and "annotation" not in names:
        return ()
    results: dict[str, Attributes] = defaultdict(dict)
    for key, value in attributes.items():
        if match := evaluations.FEEDBACK.fullmatch(key):
            results[match["item"]].setdefault(evaluations.NAME, match["name"])
            results[match["item"]][_FEEDBACK_FIELDS[match["field"]]] = value
    return results.values()


def _score(result: Attributes, time_ns: int) -> Score | None:
    """None for an evaluation that gave no result, as one that failed does not."""
    name = (read_name(result, evaluations.NAME) or "").strip()
    given = result.get(evaluations.VALUE), result.get(evaluations.LABEL)
    numbers = [number for number in map(_number, given) if number is not None]
    words = [text.strip() for text in given if isinstance(text, str) and _number(text) is None]
    category = words[-1][:MAX_SCORE_NAME] if words else ""
    if not name or not (numbers or category):
        return None
    note, source = result.get(evaluations.EXPLANATION), result.get(evaluations.SOURCE)
    return Score(
        name=name[:MAX_SCORE_NAME],
        value=numbers[0] if numbers else _VERDICTS.get(category.lower()),
        category=category or None,
        note=note[:MAX_SCORE_NOTE] if isinstance(note, str) else "",
        author=(read_name(result, evaluations.AUTHOR) or "")[:MAX_SCORE_NAME],
        source=next((known for known in get_args(ScoreSource) if known == source), "trace"),
        at=_EPOCH + timedelta(microseconds=time_ns // 1000) if time_ns else None,
    )


def _number(value: Any) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError):
        return None
    return number if math.isfinite(number) else None

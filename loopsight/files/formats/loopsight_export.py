"""What `loopsight export` adds to OTLP: a header, the triage, and the times of receipt."""

from typing import Any

from loopsight.files.format import Item, UnreadableFileError, ValueFormat
from loopsight.files.source import Source
from loopsight.model.times import read_time
from loopsight.stores.packing import DatedChunk
from loopsight.stores.times import to_seconds

EXPORT_KEY, EXPORT_FORMAT, TRIAGE_KEY = "loopsightExport", 1, "loopsightTriage"
RECEIVED_KEY = "loopsightReceivedAt"


def _recognises(value: dict[str, Any]) -> bool:
    return EXPORT_KEY in value or RECEIVED_KEY in value or isinstance(value.get(TRIAGE_KEY), dict)


def _read(value: dict[str, Any], source: Source, line: int) -> list[Item]:
    if RECEIVED_KEY in value:
        received = to_seconds(read_time(value[RECEIVED_KEY]))
        return [DatedChunk.of(chunk, received) for chunk in source.decode(value, line)]
    if EXPORT_KEY not in value:
        source.triage.append((source.place(line), value[TRIAGE_KEY]))
    elif (version := value[EXPORT_KEY]) != EXPORT_FORMAT:
        if isinstance(version, int) and version > EXPORT_FORMAT:
            raise UnreadableFileError("a newer Loopsight wrote this export; upgrade to read it")
        raise UnreadableFileError(f"{EXPORT_KEY} must be a format's number, not {version!r:.40}")
    return []


FORMAT = ValueFormat(name="Loopsight export", recognises=_recognises, read=_read)

"""Whatever a file holds, it costs no more than that file, or that line of it."""

from collections.abc import Iterator
from contextlib import contextmanager

from loopsight.errors import InputError
from loopsight.files.format import UnreadableFileError
from loopsight.files.source import Source

_WRONG_SHAPE = (LookupError, TypeError, AttributeError, ValueError, ArithmeticError)
FAULTS = (InputError, UnreadableFileError, OSError, RecursionError, *_WRONG_SHAPE)


@contextmanager
def reported(source: Source, subject: str, line: int | None = None) -> Iterator[None]:
    """Makes a fault of the input a problem of its file. The other files and lines go on."""
    try:
        yield
    except InputError as error:
        source.report(str(error), line)
    except UnreadableFileError as error:
        if line:
            raise
        source.report(str(error))
    except UnicodeError:
        source.report("not UTF-8 text", line)
    except OSError as error:
        source.report(str(error.strerror or error), line)
    except RecursionError:
        source.report("the JSON is nested too deeply", line)
    except _WRONG_SHAPE as error:
        source.report(f"cannot read it as {subject}: {error!r:.200}", line)

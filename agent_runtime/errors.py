"""Everything the runtime raises, apart from `ValueError` for a mistake in its set-up."""

import re
from typing import Literal

BudgetName = Literal["iterations", "retries", "tokens", "cost"]
SkipReason = Literal["denied", "guard", "rule"]

_SOUNDS_PASSING = re.compile(
    r"time[d -]*out|rate.?limit|too many requests|temporar|try again|overloaded|unavailable"
    r"|connect(ion)?\w* ?(error|reset|refused|aborted|closed)|disconnected"
    r"|(http[s/\d.]*|status|code|error|returned|response|with|got)\W{0,4}(408|429|50[0234])\b",
    re.IGNORECASE,
)


class FrameworkError(Exception):
    """The base of the runtime's errors."""

    def explain(self) -> str:
        """This error and its causes, one a line."""
        lines = []
        error: BaseException | None = self
        while error:
            lines.append(f"{type(error).__name__}: {error}")
            error = error.__cause__
        return "\n  caused by ".join(lines)


class AgentError(FrameworkError):
    """A run ended without an answer."""


class BudgetError(AgentError):
    """A run used up one of its budgets."""

    def __init__(self, message: str, budget: BudgetName = "iterations") -> None:
        super().__init__(message)
        self.budget = budget


class RequirementError(AgentError):
    """The rules leave no legal step."""


class AbortError(FrameworkError):
    """The run's signal was aborted."""


class ChatModelError(FrameworkError):
    """A request to a model failed. Agents ask again only if the failure is `passing`."""

    def __init__(
        self,
        message: str,
        *,
        passing: bool = False,
        retry_after: float | None = None,
        error_type: str | None = None,
    ) -> None:
        super().__init__(message)
        self.passing = passing
        self.retry_after = retry_after
        self.error_type = error_type or type(self).__name__


class ToolError(FrameworkError):
    """A tool call failed. The model reads the message, and the run goes on.

    `passing` says that the same call may work next time. Left out, it is read from the wording.
    """

    def __init__(
        self, message: str, *, passing: bool | None = None, error_type: str | None = None
    ) -> None:
        super().__init__(message)
        self.error_type = error_type or type(self).__name__
        self.passing = bool(_SOUNDS_PASSING.search(self.text)) if passing is None else passing

    @property
    def text(self) -> str:
        """What the model reads."""
        return f"{self.error_type}: {self}"


class ToolInputValidationError(ToolError):
    """The arguments of a call do not fit the tool's schema."""

    def __init__(self, message: str) -> None:
        super().__init__(message, passing=False)


class ToolSkippedError(ToolError):
    """A call was not run at all."""

    def __init__(self, message: str, reason: SkipReason) -> None:
        super().__init__(message, passing=False)
        self.reason = reason

    @property
    def text(self) -> str:
        return f"Not run: {self}"


class MemoryLimitError(FrameworkError):
    """A message is larger than the whole memory."""


class WorkflowError(FrameworkError):
    """A workflow was sent to a step that does not exist, or a step broke the state's schema."""


class SerializerError(FrameworkError):
    """A value cannot be saved, or saved text cannot be read."""


def missing_extra(feature: str, extra: str) -> ImportError:
    return ImportError(
        f"{feature} needs the '{extra}' extra. In a clone of Loopsight, run: "
        f"pip install '.[{extra}]'"
    )

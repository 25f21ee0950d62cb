"""A run's budgets. Each request opens an iteration or is a retry, so none goes uncounted."""

from dataclasses import dataclass, fields

from agent_runtime.agents.state import AgentState
from agent_runtime.errors import BudgetError, FrameworkError
from agent_runtime.events.emitter import EventMeta
from agent_runtime.events.run import RunEvent
from agent_runtime.models.chat_model import ChatModel, Usage


@dataclass(frozen=True, kw_only=True)
class Limits:
    """None means no limit."""

    max_iterations: int | None
    max_retries_per_step: int | None
    total_max_retries: int | None
    max_total_tokens: int | None
    max_cost: float | None

    def __post_init__(self) -> None:
        for each in fields(self):
            if (value := getattr(self, each.name)) is not None and not value >= 0:
                raise ValueError(f"{each.name} must not be negative, but is {value}.")


class Budget:
    def __init__(self, limits: Limits, state: AgentState) -> None:
        self._limits = limits
        self._state = state
        self._step_retries = 0
        self._total_retries = 0
        self._unpriced: str | None = None

    def start_iteration(self) -> None:
        limit = self._limits.max_iterations
        if limit and self._state.iteration >= limit:
            raise BudgetError(f"No answer within max_iterations={limit}.", "iterations")
        self._state.iteration += 1
        self._step_retries = 0

    @property
    def can_retry(self) -> bool:
        return self._spent_retry_limit() is None

    def charge_retry(self, cause: FrameworkError, reply: str | None = None) -> None:
        if limit := self._spent_retry_limit():
            message = f"No answer within {limit}. The last failure: {cause}"
            quoted = "" if reply is None else f" The reply was: {reply}"
            raise BudgetError(message + quoted, "retries") from cause
        self._step_retries += 1
        self._total_retries += 1

    def check_spending(self) -> None:
        """What a request will use is known only afterwards, so the last one may overshoot."""
        tokens, limit = self._state.usage.total_tokens, self._limits.max_total_tokens
        if limit is not None and tokens >= limit:
            raise BudgetError(f"{tokens} tokens are used, of max_total_tokens={limit}.", "tokens")
        cost, most = self._state.cost, self._limits.max_cost
        if most is None:
            return
        if cost is None:
            raise BudgetError(
                f"max_cost cannot be kept: {self._unpriced} has no price, or reports no usage.",
                "cost",
            )
        if cost >= most:
            raise BudgetError(f"${cost:.6f} is spent, of max_cost={most}.", "cost")

    def charge_request(self, event: RunEvent, meta: EventMeta) -> None:
        output = event.output
        self._state.usage += output.usage or Usage(
            sum(message.estimated_tokens for message in event.input.messages),
            output.message.estimated_tokens,
        )
        if output.cost is None:
            self._state.cost, self._unpriced = None, meta.run.creator.name
        elif self._state.cost is not None:
            self._state.cost += output.cost

    def _spent_retry_limit(self) -> str | None:
        per_step, total = self._limits.max_retries_per_step, self._limits.total_max_retries
        if per_step is not None and self._step_retries >= per_step:
            return f"max_retries_per_step={per_step}"
        if total is not None and self._total_retries >= total:
            return f"total_max_retries={total}"
        return None


def is_model_event(name: str, meta: EventMeta) -> bool:
    return meta.name == name and isinstance(meta.creator, ChatModel) and not meta.is_lifecycle

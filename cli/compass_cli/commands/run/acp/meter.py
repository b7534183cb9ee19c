"""An agent's usage. It is read off the wire, as the library's models drop part of it."""

from typing import Any, NamedTuple

from acp.connection import StreamDirection, StreamEvent


class Used(NamedTuple):
    model: str
    input_tokens: int
    output_tokens: int
    cost_usd: float


class Meter:
    def __init__(self) -> None:
        self._model = ""
        self._tokens = 0, 0
        # These two are of the whole session.
        self._cost = self._taken_cost = 0.0

    def observe(self, event: StreamEvent) -> None:
        if event.direction is not StreamDirection.INCOMING:
            return
        said = event.message.get("result") or event.message.get("params", {}).get("update")
        match said:
            case {"cost": {"amount": int() | float() as amount, "currency": "USD"}}:
                self._cost = amount
            case {"stopReason": _, "usage": dict(usage)}:
                self._count(usage)
        match said:
            case {"_meta": {"_claude/model": str(model)}}:
                self._model = model
            case {"models": {"currentModelId": str(model)}}:
                self._model = model
            case {"configOptions": list(options)}:
                models = (
                    each["currentValue"] for each in options if each.get("category") == "model"
                )
                self._model = str(next(models, self._model))

    def take(self) -> Used | None:
        """What was used since the last time."""
        used = Used(self._model[:200], *self._tokens, max(self._cost - self._taken_cost, 0))
        self._tokens, self._taken_cost = (0, 0), self._cost
        return used if any(used[1:]) else None

    def _count(self, usage: dict[str, Any]) -> None:
        counts = {name: each for name, each in usage.items() if isinstance(each, int) and each > 0}
        # Agents differ on whether input includes what was cached, but not on the total.
        output = counts.get("outputTokens", 0)
        total = counts.get("totalTokens") or counts.get("inputTokens", 0) + output
        self._tokens = self._tokens[0] + max(total - output, 0), self._tokens[1] + output

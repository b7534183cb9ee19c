"""Usage and limits."""

from collections.abc import Iterable

from compass.rates import KINDS
from compass.v1 import budgets_pb2 as pb
from compass_client._calls.base import Calls, listed
from compass_client._calls.messages import MessageRef, message_id, new_request_id
from compass_client._errors import InvalidArgument
from compass_client._times import Moment, Span, since_ms, span_ms

# An amount, and the period that it is for.
Rate = tuple[float, Span]


def _seconds(span: Span, name: str) -> int:
    return min(span_ms(span, name) // 1000, 2**32 - 1)


class BudgetCalls(Calls):
    async def report_usage(
        self,
        *,
        model: str = "",
        input_tokens: int | None = 0,
        output_tokens: int | None = 0,
        cost_usd: float | None = 0,
        message: MessageRef = "",
    ) -> None:
        """Record what one call of a model took. None is 0, as libraries give it for "unknown"."""
        if min(input_tokens or 0, output_tokens or 0) < 0:
            raise InvalidArgument("A count of tokens is below 0. Report what was used.")
        request = pb.ReportUsageRequest(
            model=model,
            input_tokens=input_tokens or 0,
            output_tokens=output_tokens or 0,
            cost_usd=float(cost_usd or 0),
            message_id=message_id(message),
            client_request_id=new_request_id(),
        )
        await self._call(self._connection.budgets.ReportUsage, request)

    async def get_usage(
        self, *, since: Span | Moment | None = None, agent: str = "", step: Span = 0
    ) -> pb.GetUsageResponse:
        """Sums by agent, subtree and model, and with `step` over time.

        `since` is a datetime, or how long ago.
        """
        request = pb.GetUsageRequest(
            since_unix_ms=since_ms(since), agent_handle=agent, step_seconds=_seconds(step, "step")
        )
        return await self._call(self._connection.budgets.GetUsage, request)

    async def set_limits(
        self,
        agent: str,
        *,
        posts: Rate | None = None,
        turns: Rate | None = None,
        tokens: Rate | None = None,
        cost: Rate | None = None,
        clear: Iterable[str] = (),
    ) -> list[pb.Limit]:
        """Bound a subtree, as with `cost=(20, timedelta(days=1))`. Returns all that bind it."""
        if unknown := set(cleared := listed(clear)) - KINDS.keys():
            raise InvalidArgument(f"There is no limit on {min(unknown)!r}. Use {', '.join(KINDS)}.")
        request = pb.SetLimitsRequest(agent_handle=agent, clear=[KINDS[each] for each in cleared])
        for kind, rate in zip(KINDS.values(), (posts, turns, tokens, cost), strict=True):
            if rate is not None:
                seconds = _seconds(rate[1], "period")
                request.rates.add(kind=kind, amount=rate[0], period_seconds=seconds)
        return list((await self._call(self._connection.budgets.SetLimits, request)).limits)

    async def list_limits(self, agent: str = "") -> list[pb.Limit]:
        """Those that bind an agent, or all that you may see."""
        request = pb.ListLimitsRequest(agent_handle=agent)
        return list((await self._call(self._connection.budgets.ListLimits, request)).limits)

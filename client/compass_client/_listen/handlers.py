"""What a Runner may put around a handler."""

import asyncio
from inspect import isawaitable

from compass import tracing
from compass_client._listen.turn import Handler, Turn


def time_limited(handler: Handler, seconds: float, setting: str = "max_turn_seconds") -> Handler:
    async def handle(turn: Turn) -> None:
        try:
            async with asyncio.timeout(seconds) as limit:
                await _run(handler, turn)
        except TimeoutError as error:
            if not limit.expired():
                raise
            raise TimeoutError(f"The turn ran past {setting}, which is {seconds}.") from error

    return handle


def traced(handler: Handler) -> Handler:
    """A turn's span is linked to all its messages, and is the child of the first with a trace."""
    if (tracer := tracing.tracer()) is None:
        return handler
    from opentelemetry import trace

    async def handle(turn: Turn) -> None:
        messages = [each.message for each in turn.deliveries]
        parents = [tracing.parent(each.trace) for each in messages if each.HasField("trace")]
        links = [trace.Link(trace.get_current_span(each).get_span_context()) for each in parents]
        channel_id, *others = {each.channel_id for each in messages}
        only_id = messages[0].id if len(messages) == 1 else ""
        about: dict[str, str | int] = {
            **tracing.attributes("turn", "process", "" if others else channel_id, only_id),
            "compass.agent.name": turn.agent.handle,
        }
        if not only_id:
            about["messaging.batch.message_count"] = len(messages)
        parent = next(iter(parents), None)
        with tracing.ending(
            tracer.start_span("turn", parent, trace.SpanKind.CONSUMER, about, links)
        ):
            await _run(handler, turn)

    return handle


async def _run(handler: Handler, turn: Turn) -> None:
    if isawaitable(work := handler(turn)):
        await work

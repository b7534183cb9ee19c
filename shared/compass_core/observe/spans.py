"""The spans of a message's way through the servers."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any, Literal

from compass import tracing
from compass.v1.comms_pb2 import TraceContext
from compass_core.ids import parse_id
from compass_core.mail.records import EncodedMessage


def traced_posting(serve: Callable[[Any, Any], Awaitable[Any]]) -> Callable[..., Awaitable[Any]]:
    """For an RPC that posts. Its span becomes the context that the message carries."""
    if (tracer := tracing.tracer()) is None:
        return serve
    from opentelemetry.trace import SpanKind

    async def post(request: Any, caller: Any) -> Any:
        about = tracing.attributes("post", "send", parse_id(request.channel_id))
        parent = tracing.parent(request.trace)
        with tracing.ending(tracer.start_span("post", parent, SpanKind.PRODUCER, about)) as span:
            request.trace.CopyFrom(tracing.current() or TraceContext())
            response = await serve(request, caller)
            span.set_attribute("messaging.message.id", response.message.id)
            return response

    return post


def record(
    name: Literal["route", "hand-over"],
    messages: Iterable[EncodedMessage],
    started_at: float | None = None,
    more: Mapping[str, str | int] | None = None,
) -> None:
    """A span for each that ends now. It starts at `started_at`, or else when that was routed."""
    if (tracer := tracing.tracer()) is None:
        return
    from opentelemetry.trace import SpanKind

    kind, operation = (
        (SpanKind.CONSUMER, "process") if name == "route" else (SpanKind.CLIENT, "send")
    )
    for each in messages:
        if each.traceparent:
            about = tracing.attributes(name, operation, each.location.channel_id, each.message_id)
            tracer.start_span(
                name,
                tracing.parent(TraceContext(traceparent=each.traceparent)),
                kind,
                {**about, **(more or {})},
                start_time=int((started_at or each.routed_at) * 1e9) or None,
            ).end()

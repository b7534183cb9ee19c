"""OpenTelemetry spans and W3C trace context. Nothing of that library loads until it is wanted."""

import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

from compass.v1.comms_pb2 import Message, TraceContext

if TYPE_CHECKING:
    from opentelemetry.context import Context
    from opentelemetry.sdk.trace.export import SpanExporter
    from opentelemetry.trace import Span, Tracer, TracerProvider

log = logging.getLogger(__name__)

_TRACEPARENT = re.compile(r"00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}")
_TRACESTATE = re.compile(r"[ -~]{0,512}")
_SWITCHES = "EXPORTER_OTLP_ENDPOINT", "EXPORTER_OTLP_TRACES_ENDPOINT", "TRACES_EXPORTER"

_service_name = "compass-agent"


def name_service(name: str) -> None:
    """Unless OTEL_SERVICE_NAME does."""
    global _service_name
    _service_name = name


@contextmanager
def ending(span: "Span") -> Iterator["Span"]:
    """It is current meanwhile. Of an error it keeps the type alone, as the text may quote mail."""
    from opentelemetry import trace

    with trace.use_span(span, True, record_exception=False, set_status_on_exception=False):
        try:
            yield span
        except Exception as error:
            span.set_status(trace.StatusCode.ERROR)
            span.set_attribute("error.type", type(error).__name__)
            raise


@cache
def is_configured() -> bool:
    is_off = _setting("SDK_DISABLED") == "true" or _setting("TRACES_EXPORTER") == "none"
    if is_off or not any(map(_setting, _SWITCHES)):
        return False
    try:
        import opentelemetry.sdk.trace  # noqa: F401
    except ImportError:  # `compass-client` does not bring it.
        log.warning("No spans are exported. Install opentelemetry-sdk and an OTLP exporter.")
        return False
    return True


def tracer() -> "Tracer | None":
    """That of the program's own provider, or else of one that the variables ask for."""
    if not (is_configured() or "opentelemetry.sdk.trace" in sys.modules):
        return None
    from opentelemetry import trace

    provider: TracerProvider | None = trace.get_tracer_provider()
    if isinstance(provider, trace.ProxyTracerProvider):
        provider = _own_provider(os.getpid()) if is_configured() else None
    return provider and _tracer_of(provider)


def attributes(name: str, kind: str, channel_id: str, message_id: str = "") -> dict[str, str]:
    """By the semantic conventions for messaging, where `kind` is the operation's type."""
    named = {"destination.name": channel_id, "message.id": message_id}
    values = {"system": "compass", "operation.name": name, "operation.type": kind, **named}
    return {f"messaging.{key}": value for key, value in values.items() if value}


def checked(given: TraceContext) -> TraceContext | None:
    if not _TRACEPARENT.fullmatch(given.traceparent):
        return None
    state = given.tracestate if _TRACESTATE.fullmatch(given.tracestate) else ""
    return TraceContext(traceparent=given.traceparent, tracestate=state)


def headers(context: TraceContext) -> dict[str, str]:
    both = {"traceparent": context.traceparent, "tracestate": context.tracestate}
    return {name: value for name, value in both.items() if value}


def current() -> TraceContext | None:
    """That of the span that the caller is in, or else the one that its process was started in."""
    if "opentelemetry.trace" not in sys.modules:
        return _inherited()
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    carrier: dict[str, str] = {}
    TraceContextTextMapPropagator().inject(carrier)
    return TraceContext(**carrier) if carrier else _inherited()


def parent(context: TraceContext) -> "Context":
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    return TraceContextTextMapPropagator().extract(headers(context))


def variables(context: TraceContext | None) -> dict[str, str]:
    """For a program that is to go on in that context."""
    given = context or TraceContext()
    return {"TRACEPARENT": given.traceparent, "TRACESTATE": given.tracestate}


@cache
def _inherited() -> TraceContext | None:
    parent, state = (ascii(os.environ.get(name, ""))[1:-1] for name in variables(None))
    return checked(TraceContext(traceparent=parent, tracestate=state))


def continuing(message: Message) -> TraceContext | None:
    """For what answers a message. A turn's span can be in the trace of only one of its messages."""
    own = current()
    is_elsewhere = own is None or not _is_same_trace(own, message.trace)
    return message.trace if is_elsewhere and message.HasField("trace") else own


def _is_same_trace(one: TraceContext, other: TraceContext) -> bool:
    return one.traceparent.split("-")[:2] == other.traceparent.split("-")[:2]


def _setting(name: str) -> str:
    return os.environ.get(f"OTEL_{name}", "").strip().lower()


@cache
def _tracer_of(provider: "TracerProvider") -> "Tracer":
    return provider.get_tracer("compass")


@cache
def _own_provider(_process_id: int) -> "TracerProvider | None":
    """One for each process, as an exporter's connection does not survive a fork."""
    from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    try:
        named = Resource.create({SERVICE_NAME: _service_name})
        provider = TracerProvider(resource=named.merge(OTELResourceDetector().detect()))
        provider.add_span_processor(BatchSpanProcessor(_exporter()))
    except Exception as error:  # No post may fail for the sake of its span.
        log.error("No spans are exported, as an OTEL_ variable is wrong: %s", error)
        return None
    return provider


def _exporter() -> "SpanExporter":
    protocol = _setting("EXPORTER_OTLP_TRACES_PROTOCOL") or _setting("EXPORTER_OTLP_PROTOCOL")
    match _setting("TRACES_EXPORTER") or "otlp", protocol or "http/protobuf":
        case "otlp", "http/protobuf":
            from opentelemetry.exporter.otlp.proto.http import trace_exporter as over_http

            return over_http.OTLPSpanExporter()
        case "otlp", "grpc":
            from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as over_grpc

            return over_grpc.OTLPSpanExporter()
        case "console", _:
            from opentelemetry.sdk.trace.export import ConsoleSpanExporter

            return ConsoleSpanExporter(out=sys.stderr)
    raise ValueError("the exporter is otlp or console, and the protocol http/protobuf or grpc.")

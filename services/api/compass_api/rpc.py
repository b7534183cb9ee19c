"""Turns what serves each RPC into a gRPC handler that authorises, counts and reports errors.

A unary RPC is served by `async def serve(request, caller) -> response`. Its caller has already been
checked against the rules in the proto, and any Refusal that it raises becomes a status.
"""

import logging
import time
from collections.abc import Awaitable, Callable, Mapping
from datetime import timedelta
from functools import cache, partial
from typing import Any, TypeVar

import grpc
from google.protobuf import any_pb2, message_factory
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message import DecodeError, Message
from google.rpc import code_pb2, error_details_pb2, status_pb2  # type: ignore[import-untyped]
from grpc_status import rpc_status

from compass.rpcs import RULES, holds
from compass.v1.options_pb2 import EFFECT_CHANGES_DATA, PERMISSION_OPTIONAL_KEY
from compass_api.edge.keys import credential_of
from compass_api.edge.permissions import AGENTS_OFF, authorise
from compass_api.node import Node
from compass_api.observe import metrics
from compass_core.caller import Caller, Level
from compass_core.db.connection_shares import calling_key
from compass_core.db.errors import DatabaseTrouble, Outage
from compass_core.errors import FailedPrecondition, InvalidArgument, Refusal, ResourceExhausted
from compass_core.observe.logs import RepeatedWarnings
from compass_core.observe.spans import traced_posting
from compass_core.secrets import redacted
from compass_core.store.base.access import Credential
from compass_core.store.messages.posts import RECORD_OWN_SUCCESS

log = logging.getLogger(__name__)
_warnings = RepeatedWarnings(log)

T = TypeVar("T")
Context = grpc.aio.ServicerContext[Any, Any]

# Status text travels in a header, which clients cap at 8 KiB after percent-encoding.
_MOST_DETAIL_BYTES = 1_500
_POSTING = "PostMessage", "PostRequest"


class Failure(Exception):
    """How a call has ended, if not well."""

    def __init__(self, status: status_pb2.Status) -> None:
        self.status = status


class Rpc:
    """One RPC, apart from how its calls arrive."""

    def __init__(self, name: str, node: Node, serve: Callable[..., Awaitable[Any]]) -> None:
        self.serve = traced_posting(serve) if name in _POSTING else serve
        self._name = name
        self._node = node
        self._duration = metrics.RPC_SECONDS.labels(name)
        self._calls = cache(partial(metrics.RPCS.labels, name))

    async def call(self, credential: Credential | None, read: Callable[[], Message]) -> Any:
        """Of a unary one. Its request is read once the caller has been let in."""

        def work(caller: Caller | None) -> Awaitable[Message]:
            request, rules = read(), RULES[self._name]
            if not self._node.settings.agents_enabled and holds(rules.needs_agents, request):
                raise FailedPrecondition(AGENTS_OFF)
            return self.serve(request, caller)

        started = time.perf_counter()
        response = await self.guarded(credential, work)
        self._duration.observe(time.perf_counter() - started)
        return response

    async def guarded(
        self, credential: Credential | None, work: Callable[[Caller | None], Awaitable[T]]
    ) -> T:
        code = "CANCELLED"
        try:
            result = await _admit(self._node, self._name, credential, work)
            code = "OK"
            return result
        except Exception as error:
            status = _status_of(self._name, error)
            code = code_pb2.Code.Name(status.code)
            raise Failure(status) from None
        finally:
            self._calls(code).inc()


def service_handler(
    service: ServiceDescriptor, node: Node, serving: Mapping[str, Callable[..., Awaitable[Any]]]
) -> grpc.GenericRpcHandler:
    handlers = {
        each.name: _handler(each, Rpc(each.name, node, serving[each.name]))
        for each in service.methods
    }
    return grpc.method_handlers_generic_handler(service.full_name, handlers)


def parse(request_type: type[Message], data: bytes) -> Any:
    try:
        return request_type.FromString(data)
    except DecodeError:
        raise InvalidArgument(
            f"The request is not a valid {request_type.DESCRIPTOR.name}. Text must be UTF-8."
        ) from None


def _handler(method: MethodDescriptor, rpc: Rpc) -> "grpc.RpcMethodHandler[Any, Any]":
    request_type = message_factory.GetMessageClass(method.input_type)

    def read(data: bytes, context: Context) -> Any:
        request = parse(request_type, data)
        if method.name in _POSTING and not request.HasField("trace"):
            for name, value in context.invocation_metadata() or ():
                if name in ("traceparent", "tracestate"):
                    setattr(request.trace, name, value)
        return request

    async def unary(data: bytes, context: Context) -> bytes:
        call = rpc.call(credential_of(context), lambda: read(data, context))
        response: Message = await _aborting(context, call)
        return response.SerializeToString()

    async def two_way(_requests: object, context: Context) -> None:
        async def work(caller: Caller | None) -> None:
            await _send_headers(context)
            await rpc.serve(caller, context)

        await _aborting(context, rpc.guarded(credential_of(context), work))

    async def server_stream(data: bytes, context: Context) -> None:
        async def work(caller: Caller | None) -> None:
            await _send_headers(context)
            await rpc.serve(parse(request_type, data), caller, context)

        await _aborting(context, rpc.guarded(credential_of(context), work))

    if method.client_streaming:
        return grpc.stream_stream_rpc_method_handler(two_way)
    if method.server_streaming:
        return grpc.unary_stream_rpc_method_handler(server_stream)
    return grpc.unary_unary_rpc_method_handler(unary)


async def _aborting(context: Context, call: Awaitable[T]) -> T:
    try:
        return await call
    except Failure as failure:
        status = rpc_status.to_status(failure.status)
        await context.abort(status.code, status.details, status.trailing_metadata)


async def _send_headers(context: Context) -> None:
    # Otherwise they go with the first frame. If that write is cancelled, gRPC tries to send them
    # again with the status, which fails, and the client waits for ever.
    await context.send_initial_metadata(())


async def _admit(
    node: Node,
    method: str,
    credential: Credential | None,
    work: Callable[[Caller | None], Awaitable[T]],
) -> T:
    """Let the caller in, or refuse. Either way, an agent's attempt at a change is recorded."""
    rules = RULES[method]
    if method == "Fetch":
        # After a restart or a post to all, a whole fleet polls at the same moment.
        await node.fetches.join()
    if credential is None and rules.permission == PERMISSION_OPTIONAL_KEY:
        return await work(None)
    caller = await node.authenticator.cached(credential)
    calling_key.set(caller.key_id)
    is_change = rules.effect == EFFECT_CHANGES_DATA
    is_activity = is_change and caller.is_agent and caller.level is not Level.NONE
    if rules.rate_limited:
        try:
            await node.post_rate.take(caller.key_id)
        except ResourceExhausted:
            if is_activity:
                node.activity.throttled(caller, method)
            raise

    def authorised() -> Awaitable[T]:
        authorise(caller, method)
        return work(caller)

    if not is_activity:
        return await authorised()
    own_success = method in RECORD_OWN_SUCCESS
    return await node.activity.attempt(caller, method, authorised, own_success=own_success)


def _status_of(method: str, error: Exception) -> status_pb2.Status:
    details = []
    if isinstance(error, Refusal):
        # It may quote a key that was put in the wrong field, and clients log their errors.
        code, text = grpc.StatusCode[error.status], redacted(str(error))
    elif isinstance(error, DatabaseTrouble):
        _warnings.warn(f"{method} could not use the database", error)
        state = "unavailable" if isinstance(error, Outage) else "too busy for this request"
        code, text = grpc.StatusCode.UNAVAILABLE, f"The database is {state}. Try again."
    else:
        log.error("%s failed", method, exc_info=error)
        code, text = grpc.StatusCode.INTERNAL, "Compass failed. The API's log has the cause."
    if isinstance(error, ResourceExhausted) and error.retry_after is not None:
        details.append(any_pb2.Any())
        details[0].Pack(
            error_details_pb2.RetryInfo(retry_delay=timedelta(seconds=error.retry_after))
        )
    if len(encoded := text.encode()) > _MOST_DETAIL_BYTES:
        text = encoded[:_MOST_DETAIL_BYTES].decode(errors="ignore") + "..."
    return status_pb2.Status(code=code.value[0], message=text, details=details)

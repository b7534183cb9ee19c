"""Passes each call on to an API node as it is, so that the limits and errors are that node's."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable
from difflib import get_close_matches
from typing import Any, NamedTuple, TypeVar

import grpc
from connectrpc.code import Code
from connectrpc.codec import Codec
from connectrpc.compat import google_protobuf_binary_codec, google_protobuf_json_codec
from connectrpc.errors import ConnectError
from connectrpc.method import IdempotencyLevel, MethodInfo, StreamType
from connectrpc.request import RequestContext
from connectrpc.server import ConnectASGIApplication, Endpoint
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.json_format import ParseError
from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass
from protobuf import wkt
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from compass.rpcs import METHODS, RULES
from compass.v1.identity_pb2 import GetCurrentIdentityRequest
from compass.v1.options_pb2 import EFFECT_CARRIES_CALLS
from compass_client import Client, SettingsError
from compass_client._errors import details_of, got_no_answer, retry_delay
from compass_web.guards import bearer_key

T = TypeVar("T")
Context = RequestContext[Any, Any]

# The API takes 4 MiB, which is more as JSON.
_MOST_BODY_BYTES = 8 * 1024 * 1024
# JSON is read and written in Python, so more than this would hold up the node's other requests.
_QUICK_BYTES = 32 * 1024
# Above the longest poll. A node that is silent is noticed long before.
_MOST_SECONDS = 600
_TRACE_HEADERS = "traceparent", "tracestate"
_UNARY_TYPES = "application/json", "application/proto"
_STREAM_TYPES = "application/connect+json", "application/connect+proto"


def path_of(method: MethodDescriptor) -> str:
    return f"/{method.containing_service.full_name}/{method.name}"


# The other two take keys in their requests, and each has unary calls that do the same.
SERVED = {
    path_of(method): method
    for name, method in METHODS.items()
    if not (method.client_streaming or RULES[name].effect == EFFECT_CARRIES_CALLS)
}


class _Body(NamedTuple):
    data: bytes
    codec: Codec[Any, Any]


class _Unread:
    """A codec that leaves its work to the call, which may wait for it."""

    def __init__(self, codec: Codec[Any, Any]) -> None:
        self._codec = codec

    def name(self) -> str:
        return self._codec.name()

    def encode(self, message: bytes) -> bytes:
        return message

    def decode(self, data: bytes | bytearray, message_class: type) -> _Body:
        return _Body(bytes(data), self._codec)


class RpcProxy(ConnectASGIApplication[None]):
    def __init__(self, api: Client) -> None:
        self._api = api
        # A misspelt field must not pass for one that was left out.
        json = google_protobuf_json_codec(ignore_unknown_fields=False)
        super().__init__(
            service=None,
            endpoints=lambda _: {path: self._endpoint(each) for path, each in SERVED.items()},
            read_max_bytes=_MOST_BODY_BYTES,
            codecs=[_Unread(json), _Unread(google_protobuf_binary_codec())],
        )

    @property
    def path(self) -> str:
        """Also what is only meant for an RPC, which the console would turn away obscurely."""
        return "/{service:path}Service/{method:path}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (_misdirected(Request(scope)) or super().__call__)(scope, receive, send)

    def _endpoint(self, method: MethodDescriptor) -> Any:
        info: MethodInfo[Any, Any] = MethodInfo(
            name=method.name,
            service_name=method.containing_service.full_name,
            input=_Body,
            output=bytes,
            idempotency_level=IdempotencyLevel.UNKNOWN,
            stream_type=StreamType.SERVER_STREAM if method.server_streaming else StreamType.UNARY,
        )

        async def unary(body: _Body, context: Context) -> bytes:
            request = await self._read(method, body, context)
            return await _written(body, await self._call(method, request, context))

        async def stream(body: _Body, context: Context) -> AsyncIterator[bytes]:
            call = self._start(method, await self._read(method, body, context), context)
            try:
                async for response in call:
                    yield await _written(body, response)
            except grpc.aio.AioRpcError as failure:
                raise _connect_error(failure, context) from None
            finally:
                call.cancel()

        if method.server_streaming:
            return Endpoint.server_stream(method=info, function=stream)
        return Endpoint.unary(method=info, function=unary)

    async def _read(self, method: MethodDescriptor, body: _Body, context: Context) -> Any:
        request_type = GetMessageClass(method.input_type)
        if not body.data:
            return request_type()
        if len(body.data) > _QUICK_BYTES:  # Not for a stranger.
            await self._call(METHODS["GetCurrentIdentity"], GetCurrentIdentityRequest(), context)
        try:
            return await _by_size(
                len(body.data), lambda: body.codec.decode(body.data, request_type)
            )
        except (ParseError, DecodeError, UnicodeError) as error:
            cause = " ".join(str(error)[:1_500].split())
            raise ConnectError(
                Code.INVALID_ARGUMENT, f"The body is not a valid {method.input_type.name}. {cause}"
            ) from None

    async def _call(self, method: MethodDescriptor, request: Message, context: Context) -> Any:
        try:
            return await self._start(method, request, context)
        except grpc.aio.AioRpcError as failure:
            raise _connect_error(failure, context) from None

    def _start(self, method: MethodDescriptor, request: Message, context: Context) -> Any:
        headers, channel = context.request_headers, self._api._connection._open()
        try:
            caller = self._api.with_key(
                bearer_key(headers), workspace=headers.get("compass-workspace", "")
            )
        except SettingsError:
            raise ConnectError(
                Code.UNAUTHENTICATED, "The key, or the workspace, has characters that none has."
            ) from None
        tracing = [(name, ascii(headers[name])[1:-1]) for name in _TRACE_HEADERS if name in headers]
        make: Any = channel.unary_stream if method.server_streaming else channel.unary_unary
        return make(
            path_of(method),
            type(request).SerializeToString,
            GetMessageClass(method.output_type).FromString,
        )(
            request,
            metadata=(*caller._credentials.metadata(), *tracing),
            timeout=None if method.server_streaming else _MOST_SECONDS,
        )


async def _written(body: _Body, response: Message) -> bytes:
    return await _by_size(response.ByteSize(), lambda: body.codec.encode(response))


async def _by_size(size: int, work: Callable[[], T]) -> T:
    return work() if size <= _QUICK_BYTES else await asyncio.to_thread(work)


def _connect_error(failure: grpc.aio.AioRpcError, context: Context) -> ConnectError:
    details = [wkt.Any(type_url=each.type_url, value=each.value) for each in details_of(failure)]
    if got_no_answer(failure):
        return ConnectError(
            Code.UNAVAILABLE, "Compass did not answer. The call may or may not have taken effect."
        )
    if (seconds := retry_delay(failure)) is not None:
        context.response_headers["retry-after"] = str(math.ceil(seconds))
    if failure.code() is grpc.StatusCode.UNAUTHENTICATED:
        context.response_headers["www-authenticate"] = 'Bearer realm="compass"'
    return ConnectError(Code[failure.code().name], failure.details() or "", details)


def _misdirected(request: Request) -> Response | None:
    """The library would refuse these with an empty body."""
    content_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if (method := SERVED.get(path := request.scope["path"])) is None:
        by_name = {each.name.lower(): known for known, each in SERVED.items()}
        close = get_close_matches(path.strip("/").rpartition("/")[2].lower(), by_name, 1)
        likely = "".join(f" Did you mean {by_name[each]}?" for each in close)
        status, text = 404, f"No such RPC is served over HTTP.{likely} See /openapi.json."
    elif request.method != "POST":
        status, text = 405, "Send a POST, with a JSON body such as {}."
    elif method.server_streaming and content_type not in _STREAM_TYPES:
        status, text = 415, "This is a stream. Use a Connect client, or poll with WaitForEvents."
    elif not method.server_streaming and content_type not in _UNARY_TYPES:
        status, text = 415, "Send the header `Content-Type: application/json`."
    else:
        return None
    code = Code.UNIMPLEMENTED if status == 404 else Code.INVALID_ARGUMENT
    return JSONResponse({"code": code.value, "message": text}, status, {"Allow": "POST"})

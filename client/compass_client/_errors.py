"""One exception for each way in which Compass says no."""

from typing import Any

import grpc

from compass.v1 import delivery_pb2


class CompassError(Exception):
    """The base of every error of the SDK. Its text names the cause and the cure."""


class SettingsError(CompassError):
    """An argument of Client, or the variable that stands in for it, is missing or malformed."""


class InvalidArgument(CompassError):
    """The request breaks a rule or a limit, and would do so again."""


class NotFound(CompassError):
    """It does not exist, or the caller may not see it."""


class AlreadyExists(CompassError):
    """The name, or the client_request_id, is taken."""


class FailedPrecondition(CompassError):
    """The request does not fit the present state, such as a move that would make a cycle."""


class PermissionDenied(CompassError):
    """This key may never make this call."""


class Unauthenticated(CompassError):
    """The key is missing, wrong, expired or revoked, or its agent is suspended."""


class Unavailable(CompassError):
    """No answer came. The call may or may not have taken effect."""


class ResourceExhausted(CompassError):
    """A limit was reached. `retry_after` is the wait in seconds, if the server named one."""

    retry_after: float | None = None


class Displaced(CompassError):
    """A newer reader has attached this agent."""


_BY_STATUS: dict[grpc.StatusCode, type[CompassError]] = {
    grpc.StatusCode.INVALID_ARGUMENT: InvalidArgument,
    grpc.StatusCode.NOT_FOUND: NotFound,
    grpc.StatusCode.ALREADY_EXISTS: AlreadyExists,
    grpc.StatusCode.FAILED_PRECONDITION: FailedPrecondition,
    grpc.StatusCode.PERMISSION_DENIED: PermissionDenied,
    grpc.StatusCode.UNAUTHENTICATED: Unauthenticated,
}
_NO_ANSWER = {
    grpc.StatusCode.UNAVAILABLE,
    grpc.StatusCode.DEADLINE_EXCEEDED,
    grpc.StatusCode.CANCELLED,  # By a server that is stopping.
}
# What gRPC makes of a proxy's reset or error page. Compass's own errors come with this trailer.
_OF_A_PROXY = {grpc.StatusCode.INTERNAL, grpc.StatusCode.UNKNOWN}
_STATUS_TRAILER = "grpc-status-details-bin"
_BY_DETACH_REASON: dict[int, type[CompassError]] = {
    delivery_pb2.DETACH_REASON_DISPLACED: Displaced,
    delivery_pb2.DETACH_REASON_UNAUTHENTICATED: Unauthenticated,
    delivery_pb2.DETACH_REASON_NO_ACCESS: NotFound,
    delivery_pb2.DETACH_REASON_NOT_AN_AGENT: PermissionDenied,
    delivery_pb2.DETACH_REASON_STREAM_FULL: ResourceExhausted,
}


def got_no_answer(error: "grpc.RpcError | grpc.aio.AioRpcError") -> bool:
    if error.code() in _OF_A_PROXY:
        trailers: Any = error.trailing_metadata() or ()
        return all(name != _STATUS_TRAILER for name, _ in trailers)
    return error.code() in _NO_ANSWER


def error_of_call(error: grpc.aio.AioRpcError, url: str) -> CompassError:
    text = error.details() or error.code().name
    if got_no_answer(error):
        return Unavailable(
            f"Compass at {url} is unavailable. Check that it is running (`compass up`), "
            f"and check COMPASS_URL and COMPASS_TLS. The cause: {text}"
        )
    if error.code() is grpc.StatusCode.RESOURCE_EXHAUSTED:
        exhausted = ResourceExhausted(text)
        exhausted.retry_after = retry_delay(error)
        return exhausted
    return _BY_STATUS.get(error.code(), CompassError)(text)


def failure_of_status(data: bytes) -> grpc.aio.AioRpcError:
    """As gRPC would report a call that ended with this google.rpc.Status."""
    from google.rpc import status_pb2  # type: ignore[import-untyped]

    status = status_pb2.Status.FromString(data)
    code = next(each for each in grpc.StatusCode if each.value[0] == status.code)
    trailers = grpc.aio.Metadata((_STATUS_TRAILER, data))
    return grpc.aio.AioRpcError(code, grpc.aio.Metadata(), trailers, status.message)


def error_of_detach(detached: delivery_pb2.Detached) -> CompassError | None:
    if detached.reason == delivery_pb2.DETACH_REASON_REQUESTED:
        return None
    return _BY_DETACH_REASON.get(detached.reason, CompassError)(detached.detail)


def details_of(error: grpc.aio.AioRpcError) -> list[Any]:
    # Imported here because most processes never meet a limit.
    from google.rpc import status_pb2

    statuses = error.trailing_metadata().get_all(_STATUS_TRAILER)
    return [detail for each in statuses for detail in status_pb2.Status.FromString(each).details]


def retry_delay(error: grpc.aio.AioRpcError) -> float | None:
    from google.rpc import error_details_pb2

    advice = error_details_pb2.RetryInfo()
    is_given = any(detail.Unpack(advice) for detail in details_of(error))
    return float(advice.retry_delay.ToTimedelta().total_seconds()) if is_given else None

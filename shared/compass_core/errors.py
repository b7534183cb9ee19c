"""Refusals that a caller should read. Each class is named after the gRPC status it becomes."""

from typing import ClassVar


class Refusal(Exception):
    """Its text reaches the caller, so it names the cause and the cure, and never a secret."""

    status: ClassVar[str]


class InvalidArgument(Refusal):
    status = "INVALID_ARGUMENT"


class NotFound(Refusal):
    status = "NOT_FOUND"


class AlreadyExists(Refusal):
    status = "ALREADY_EXISTS"


class FailedPrecondition(Refusal):
    status = "FAILED_PRECONDITION"


class PermissionDenied(Refusal):
    status = "PERMISSION_DENIED"


class Unauthenticated(Refusal):
    status = "UNAUTHENTICATED"


class Unavailable(Refusal):
    status = "UNAVAILABLE"


class ResourceExhausted(Refusal):
    status = "RESOURCE_EXHAUSTED"

    def __init__(self, text: str, retry_after: float | None = None) -> None:
        super().__init__(text)
        self.retry_after = retry_after


class StartupError(Exception):
    """A service cannot start. The text is one line that names the cure."""

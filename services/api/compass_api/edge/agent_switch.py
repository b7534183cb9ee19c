"""What COMPASS_AGENTS_ENABLED=0 refuses, besides agents' keys. Taking access away still works."""

from collections.abc import Callable
from typing import Any

from compass_core.errors import FailedPrecondition

AGENTS_OFF = "Agents are turned off here. The operator can set COMPASS_AGENTS_ENABLED=1."

# By RPC, whether a request asks for it. `task_assignees` in the store refuses new assignments.
_IS_NEW_AGENT_WORK: dict[str, Callable[[Any], object]] = {
    "CreateAgent": lambda _: True,
    "RegisterAgent": lambda _: True,
    "CreateKey": lambda request: request.agent_handle,
    "SetAgentGrant": lambda request: request.level,
    "SetAgentSuspended": lambda request: not request.suspended,
    "SetSpawnAllowance": lambda request: request.allowance,
    "ApproveSpawnAllowance": lambda request: request.allowance,
}


def refuse_new_agent_work(method: str, request: object) -> None:
    if method in _IS_NEW_AGENT_WORK and _IS_NEW_AGENT_WORK[method](request):
        raise FailedPrecondition(AGENTS_OFF)

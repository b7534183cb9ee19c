"""The SDK for Compass.

`run_agent` and `Runner` give a handler its mail turn by turn, `Listener` reads and acks without
turns, and `Client` makes every other call, as `SyncClient` does without `await`. Only the names
below, and those of `compass_client.testing`, are public.
"""

from compass_client._calls.events import Event
from compass_client._calls.requests import Result
from compass_client._client import Client
from compass_client._content import answers_of, ask, asks_of, data_of, question, text_of
from compass_client._errors import (
    AlreadyExists,
    CompassError,
    Displaced,
    FailedPrecondition,
    InvalidArgument,
    NotFound,
    PermissionDenied,
    ResourceExhausted,
    SettingsError,
    Unauthenticated,
    Unavailable,
)
from compass_client._files import File
from compass_client._listen.agent import Agent
from compass_client._listen.listener import Listener
from compass_client._listen.runner import Runner, run_agent
from compass_client._listen.turn import Turn
from compass_client._mail import Batch, Delivery
from compass_client._sync import SyncClient, SyncFile, SyncTurn

__all__ = [
    "Agent",
    "AlreadyExists",
    "Batch",
    "Client",
    "CompassError",
    "Delivery",
    "Displaced",
    "Event",
    "FailedPrecondition",
    "File",
    "InvalidArgument",
    "Listener",
    "NotFound",
    "PermissionDenied",
    "ResourceExhausted",
    "Result",
    "Runner",
    "SettingsError",
    "SyncClient",
    "SyncFile",
    "SyncTurn",
    "Turn",
    "Unauthenticated",
    "Unavailable",
    "answers_of",
    "ask",
    "asks_of",
    "data_of",
    "question",
    "run_agent",
    "text_of",
]

"""The webhooks that tell a person of what waits for them."""

from contextlib import suppress

from starlette.responses import Response

from compass.v1 import notify_pb2, webhook_pb2
from compass_client import InvalidArgument, NotFound
from compass_web.console.visit import Visit, action, page

# The SDK's word for each, its label, and what it tells of.
_OCCASIONS = {
    notify_pb2.OCCASION_ASK: ("ask", "Asks", "Somebody asks in one of your channels."),
    notify_pb2.OCCASION_MENTION: ("mention", "Mentions", "A post names you, or is a DM to you."),
    notify_pb2.OCCASION_PARKED: ("parked", "Parked mail", "Your agent gave up on a message."),
    notify_pb2.OCCASION_HELD: ("held", "Held posts", "Your agents are in a loop or a storm."),
    notify_pb2.OCCASION_LIMIT: ("limit", "Limits", "A limit on your agents is at 80%, or reached."),
}
_FAILURES = {
    webhook_pb2.WAKE_OUTCOME_FORBIDDEN: "not a public address",
    webhook_pb2.WAKE_OUTCOME_UNRESOLVED: "no such host",
    webhook_pb2.WAKE_OUTCOME_UNREACHABLE: "could not connect",
    webhook_pb2.WAKE_OUTCOME_UNTRUSTED: "TLS failed",
    webhook_pb2.WAKE_OUTCOME_TIMEOUT: "no answer in time",
    webhook_pb2.WAKE_OUTCOME_MALFORMED: "no valid answer",
    webhook_pb2.WAKE_OUTCOME_UNREADABLE: "unreadable: add it again",
}


def _result(attempt: webhook_pb2.WakeAttempt) -> tuple[str, str]:
    """Its words and tone."""
    tone = "ok" if attempt.outcome == webhook_pb2.WAKE_OUTCOME_ACCEPTED else "danger"
    return _FAILURES.get(attempt.outcome, f"HTTP {attempt.http_status}"), tone


async def _list(visit: Visit) -> Response:
    return visit.render(
        "channels/notifications.html",
        notifiers=await visit.client.list_notifiers(),
        occasions=_OCCASIONS,
        result=_result,
    )


async def _add(visit: Visit) -> Response:
    # To the API, none means all.
    if not (occasions := visit.fields("on")):
        raise InvalidArgument("It would tell you of nothing. Choose at least one occasion.")
    # The same URL replaces its notifier, so a second try leaves one, with the secret shown last.
    made = await visit.client.add_notifier(visit.field("url"), occasions)
    return visit.render("channels/notifier_secret.html", made=made)


async def _remove(visit: Visit) -> Response:
    with suppress(NotFound):
        await visit.client.remove_notifier(visit.path("id"))
    return visit.done("The notifier is removed.")


ROUTES = [
    page("/notifications", _list),
    action("/notifications", _add),
    action("/notifications/{id}/remove", _remove),
]

"""The webhooks that notify a person."""

from collections.abc import Iterable

from compass.v1 import notify_pb2 as pb
from compass_client._calls.base import Calls, listed
from compass_client._errors import InvalidArgument

_OCCASIONS = {
    name.removeprefix("OCCASION_").lower(): value for name, value in pb.Occasion.items() if value
}


class NotifierCalls(Calls):
    async def add_notifier(self, url: str, on: Iterable[str] = ()) -> pb.AddNotifierResponse:
        """Be told of "ask", "mention", "parked", "held" and "limit", or with none of all."""
        if unknown := set(kinds := listed(on)) - _OCCASIONS.keys():
            raise InvalidArgument(f"{min(unknown)!r} is no occasion. Use {', '.join(_OCCASIONS)}.")
        request = pb.AddNotifierRequest(url=url, occasions=[_OCCASIONS[each] for each in kinds])
        return await self._call(self._connection.notify.AddNotifier, request)

    async def list_notifiers(self) -> list[pb.Notifier]:
        request = pb.ListNotifiersRequest()
        return list((await self._call(self._connection.notify.ListNotifiers, request)).notifiers)

    async def remove_notifier(self, notifier_id: str) -> None:
        request = pb.RemoveNotifierRequest(notifier_id=notifier_id)
        await self._call(self._connection.notify.RemoveNotifier, request)

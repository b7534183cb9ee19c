"""Reminders and schedules, and the list of all that waits."""

from datetime import tzinfo

from compass.v1 import comms_pb2, schedule_pb2
from compass_client._calls.channels import ChannelRef
from compass_client._calls.files import Files
from compass_client._calls.messages import MessageCalls, MessageRef, message_id, set_topic, when
from compass_client._content import Content
from compass_client._errors import InvalidArgument
from compass_client._times import Moment, Span


class ScheduleCalls(MessageCalls):
    async def remind(
        self,
        content: Content = (),
        *,
        delay: Span | None = None,
        at: Moment | None = None,
        cron: str = "",
        tz: str | tzinfo = "UTC",
        data: object = None,
        files: Files = (),
        client_request_id: str = "",
    ) -> comms_pb2.Message:
        """Steer the caller itself with this later. A person gets it among their notices.

        With `cron`, it comes at each time that that names, in the time zone `tz`.
        """
        request = when(delay, at)
        if bool(cron) == (request is not None):
            raise InvalidArgument("Give the reminder one of `delay`, `at` and `cron`.")
        if str(tz) != "UTC" and not cron:
            raise InvalidArgument("`tz` goes with `cron`. Give `at` a zone of its own.")
        request = request or schedule_pb2.SchedulePostRequest(cron=cron, time_zone=str(tz))
        request.reminder = True
        post = await self._unplaced_post(content, data, files, client_request_id=client_request_id)
        return (await self._schedule(request, post)).message

    async def add_schedule(
        self,
        channel: ChannelRef,
        content: Content = (),
        *,
        cron: str,
        tz: str | tzinfo = "UTC",
        data: object = None,
        topic: str = "",
        create_topic: bool = False,
        expires_in: Span | None = None,
        client_request_id: str = "",
    ) -> schedule_pb2.ScheduledPost:
        """Post this at each time that `cron` names, in the time zone `tz`."""
        post = await self._unplaced_post(content, data, (), expires_in, client_request_id)
        post.channel_id = await self._channel_id(channel)
        set_topic(post, topic, create_topic)
        request = schedule_pb2.SchedulePostRequest(cron=cron, time_zone=str(tz))
        return await self._schedule(request, post)

    async def list_scheduled(self) -> list[schedule_pb2.ScheduledPost]:
        """The waiting posts, reminders and schedules of the caller, and of a person's agents."""
        request = schedule_pb2.ListScheduledPostsRequest()
        pages = self._pages(self._connection.schedules.ListScheduledPosts, request)
        return [each async for page in pages for each in page.scheduled]

    async def cancel_scheduled(self, scheduled: MessageRef | schedule_pb2.ScheduledPost) -> None:
        """Raises NotFound if it has been posted already."""
        if isinstance(scheduled, schedule_pb2.ScheduledPost):
            scheduled = scheduled.message
        request = schedule_pb2.CancelScheduledPostRequest(message_id=message_id(scheduled))
        await self._call(self._connection.schedules.CancelScheduledPost, request)

"""The topics of a channel, by name or id."""

from compass.names import fold
from compass.v1 import comms_pb2
from compass_client._calls.base import is_id
from compass_client._calls.channels import ChannelCalls, ChannelRef
from compass_client._errors import NotFound


class TopicCalls(ChannelCalls):
    async def list_topics(
        self, channel: ChannelRef, *, include_archived: bool = False
    ) -> list[comms_pb2.Topic]:
        request = comms_pb2.ListTopicsRequest(
            channel_id=await self._channel_id(channel), include_archived=include_archived
        )
        pages = self._pages(self._connection.comms.ListTopics, request)
        return [topic async for page in pages for topic in page.topics]

    async def update_topic(
        self,
        channel: ChannelRef,
        topic: str,
        *,
        name: str | None = None,
        archived: bool | None = None,
    ) -> comms_pb2.Topic:
        """Rename or archive. A name that is taken merges this topic into that one."""
        request = comms_pb2.UpdateTopicRequest(
            topic_id=await self._topic_id(await self._channel_id(channel), topic),
            name=name,
            archived=archived,
        )
        method = self._connection.comms.UpdateTopic
        return (await self._call(method, request)).topic

    async def _topic_id(self, channel_id: str, topic: str) -> str:
        if not topic or is_id(topic):
            return topic
        topics = await self.list_topics(channel_id, include_archived=True)
        for spelling in str.casefold, fold:
            for each in topics:
                if spelling(each.name) == spelling(topic.strip()):
                    return each.id
        raise NotFound(f"The channel has no topic {topic!r}. List its topics to find the name.")

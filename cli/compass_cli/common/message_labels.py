"""Showing messages that come from many channels."""

from collections.abc import Iterable

from compass.names import author_name
from compass.v1 import comms_pb2
from compass_cli.common.names import is_dm
from compass_cli.common.output import as_dict, say_json, say_message
from compass_client import Client, NotFound, data_of, text_of


class MessageLabels:
    """The names of channels and topics, each channel's read when it is first needed."""

    def __init__(self, client: Client, channels: Iterable[comms_pb2.Channel] = ()) -> None:
        self._client = client
        self._channels = {channel.id: channel for channel in channels}
        self._topics: dict[str, str] = {}

    def note_channel(self, channel: comms_pb2.Channel) -> None:
        self._channels[channel.id] = channel

    def note_topic(self, topic: comms_pb2.Topic) -> None:
        self._topics[topic.id] = topic.name

    async def channel(self, channel_id: str) -> comms_pb2.Channel:
        if channel_id not in self._channels:
            try:
                self.note_channel(await self._client.get_channel(channel_id))
            except NotFound:  # The caller has lost sight of it since.
                return comms_pb2.Channel(id=channel_id, name=channel_id)
        return self._channels[channel_id]

    async def topic_name(self, message: comms_pb2.Message) -> str:
        if message.topic_id not in self._topics:
            try:
                topics = await self._client.list_topics(message.channel_id, include_archived=True)
            except NotFound:
                return ""
            self._topics |= {topic.id: topic.name for topic in topics}
        return self._topics.setdefault(message.topic_id, "")

    async def of(self, message: comms_pb2.Message) -> str:
        channel = await self.channel(message.channel_id)
        return topic_label(channel_label(channel), await self.topic_name(message))

    async def say_messages(self, messages: Iterable[comms_pb2.Message], as_json: bool) -> None:
        documents = []
        for message in messages:
            if as_json:
                channel = await self.channel(message.channel_id)
                documents.append(
                    message_dict(message, channel.name, await self.topic_name(message))
                )
            else:
                say_message(message, await self.of(message))
        if as_json:
            say_json(documents)


def message_dict(message: comms_pb2.Message, channel: str, topic: str) -> dict[str, object]:
    return as_dict(
        message,
        author=author_name(message),
        **contents(message),
        channel_name=channel,
        topic_name=topic,
    )


def contents(message: comms_pb2.Message) -> dict[str, object]:
    files = (block.file for block in message.blocks if block.HasField("file"))
    return {
        "text": text_of(message),
        "data": data_of(message),
        "files": [{"id": each.id, "name": each.name, "size": each.size} for each in files],
    }


def channel_label(channel: comms_pb2.Channel) -> str:
    return "a DM" if is_dm(channel) else f"#{channel.name}"


def topic_label(channel: str, topic: str) -> str:
    return channel if topic in ("", "general") else f"{channel} > {topic}"

"""`compass watch`."""

import re
from contextlib import aclosing

import click

from compass_cli.commands.tasks import summary
from compass_cli.common.message_labels import MessageLabels, channel_label, topic_label
from compass_cli.common.names import Directory, presence_name
from compass_cli.common.output import as_dict, hint, local_time, say, say_json, say_message
from compass_cli.common.session import with_client
from compass_client import Client, Event


def _position(_ctx: click.Context, _param: click.Parameter, typed: str | None) -> tuple[int, int]:
    if typed is None:
        return 0, 0
    parts = re.fullmatch(r"([0-9]{1,20}):([0-9]{1,20})", typed.strip())
    if parts is None or max(int(parts[1]), int(parts[2])) >= 2**64:
        raise click.BadParameter(f"{typed!r} is not the `position` of a line of `watch --json`.")
    return int(parts[1]), int(parts[2])


@click.command()
@click.option("--after", metavar="POSITION", callback=_position, help="Resume after that event.")
@click.option("-n", "--count", type=click.IntRange(1), help="Stop after this many events.")
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON for each event.")
@with_client
async def watch(client: Client, after: tuple[int, int], count: int | None, as_json: bool) -> None:
    """Follow every change that you may see. It acks nothing and displaces nobody."""
    narrator = _Narrator(client, await Directory.load(client))
    epoch, seq = after
    async with aclosing(client.events(since_seq=seq, epoch=epoch)) as events:
        async for event in events:
            if as_json:
                position = f"{event.epoch}:{event.seq}"
                say_json(as_dict(event.frame, kind=event.kind, position=position))
            else:
                await narrator.tell(event)
            if event.kind != "ready" and count is not None and not (count := count - 1):
                break


class _Narrator:
    def __init__(self, client: Client, directory: Directory) -> None:
        self._client = client
        self._directory = directory
        self._labels = MessageLabels(client)

    async def tell(self, event: Event) -> None:
        if event.kind == "ready":
            hint("Watching. Press Ctrl-C to stop.")
        elif event.kind in ("message_posted", "message_updated"):
            message = getattr(event.frame, event.kind).message
            notes = ["updated"] if event.kind == "message_updated" else []
            say_message(message, await self._labels.of(message), notes)
        else:
            say(f"{local_time(event.frame.at_unix_ms)}  {await self._take_in(event)}")

    async def _take_in(self, event: Event) -> str:
        """Learn the names that the event brings, and describe it."""
        frame = event.frame
        match event.kind:
            case "channel_changed":
                channel = frame.channel_changed.channel
                if not channel.name:
                    return (
                        f"You no longer see {channel_label(await self._labels.channel(channel.id))}"
                    )
                self._labels.note_channel(channel)
                return f"Channel {channel_label(channel)}: {channel.member_count} participant(s)"
            case "topic_upserted":
                topic = frame.topic_upserted.topic
                self._labels.note_topic(topic)
                where = channel_label(await self._labels.channel(topic.channel_id))
                state = "archived" if topic.archived else "open"
                merged = ", after a merge" if frame.topic_upserted.merged_topic_id else ""
                return f"Topic {topic_label(where, topic.name)}: {state}{merged}"
            case "channel_group_changed":
                return f"Group {frame.channel_group_changed.group.name}"
            case "account_changed":
                account = frame.account_changed.account
                self._directory.accounts[account.id] = account
                parent = account.agent.parent_agent_id
                under = f", under {await self._who(parent)}" if parent else ""
                return f"Account {await self._who(account.id)}{under}"
            case "agent_presence_changed":
                change = frame.agent_presence_changed
                who = await self._who(change.agent_account_id)
                activity = f": {change.activity}" if change.activity else ""
                return f"{who} is {presence_name(change.presence)}{activity}"
            case "agent_workspace_changed":
                agent_id = frame.agent_workspace_changed.workspace.agent_account_id
                return f"The pane of {await self._who(agent_id)} was opened"
            case "task_changed":
                about = "A comment on " if frame.task_changed.comment_id else ""
                return about + summary(frame.task_changed.task)
            case "resync_required":
                self._labels = MessageLabels(self._client)
                return "Some events were missed and cannot be replayed. Watching from now."
        return event.kind

    async def _who(self, account_id: str) -> str:
        if account_id not in self._directory.accounts:
            self._directory = await Directory.load(self._client)
        return f"@{self._directory.name(account_id)}"

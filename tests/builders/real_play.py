"""`play_async` on a real fleet. Its result is read from what the server has stored."""

import asyncio
from dataclasses import replace

from compass.v1 import oversight_pb2
from compass_client import Client, Result, Runner, data_of
from compass_client._listen.plain_handlers import as_async
from compass_client.testing import Mail, Played, Sent
from compass_core.store.messages.posts import finishing_request_id
from tests.delivery.helpers import query, routed
from tests.support.waiting import eventually


def _listed(given):
    return [
        Mail(x) if isinstance(x, str) else x
        for x in (given if isinstance(given, list) else [given])
    ]


async def _read(client, message, to):
    text = "\n\n".join(each.text for each in message.blocks if each.HasField("text"))
    files = {each.name: await each.read() for each in client.files_of(message)}
    return Sent(text, data=data_of(message), files=files, to=to)


def _answering(name, script):
    answers = iter(script) if isinstance(script, list) else None

    async def handle(turn):
        for job in turn.deliveries:
            sent = await _read(turn.agent.client, job.message, name)
            given = next(answers) if answers else script(sent) if callable(script) else script
            if isinstance(given, Result) and given.state == "failed":
                await turn.reject(job, given.text)
            elif isinstance(given, Result) and given.state == "expired":
                await turn.snooze(job, 600)
            else:
                given = Mail(given) if isinstance(given, str) else given
                await turn.finish(job, given.text, data=given.data, files=dict(given.files or {}))

    return handle


async def play_for_real(world, handler, mail, *, steers=(), answers=None, catch=False):
    agent, by_id, played = world.agent("agent"), {}, Played()
    async with Client(world.address, world.admin.key) as admin, Runner(admin) as runner:

        async def send(mail):
            posted = await admin.post("@agent", mail.text, data=mail.data, files=dict(mail.files))
            by_id[posted.id] = mail
            await asyncio.to_thread(routed, world)

        places = {(await admin.create_channel("news", members=["agent"])).id: "news"}
        for name, script in (answers or {}).items():
            worker = world.agent(name.lstrip("#"))
            if name.startswith("#"):
                place = await admin.create_channel(name, queue=True, members=["agent", worker.ref])
                await admin.update_members(place, subscribe=[worker.ref])
            else:
                place = await admin.with_key(agent.key).open_dm(name)
            places[place.id] = name
            await runner.add(_answering(name, script), worker.key)
        for each in _listed(mail):
            await send(each)

        async def once(turn):
            await turn.begin()
            runner.remove(turn.agent)
            for each in _listed(steers) if steers else ():
                await send(replace(each, is_steer=True))
            await eventually(lambda: len(turn._cycle._mail._steers) >= len(steers))
            try:
                await as_async(handler)(turn)
            except Exception as error:
                played.error = error
                raise

        await (await runner.add(once, agent.key)).wait()
        if played.error and not catch:
            raise played.error
        await _read_posts(admin, world, agent, by_id, places, played)
        await _read_mail(admin, world, agent, by_id, played)
    return played


async def _read_posts(admin, world, agent, by_id, places, played):
    sql = "SELECT id FROM messages WHERE client_request_id ^@ :start"
    finishing = {str(row[0]) for row in query(world, sql, start=finishing_request_id(""))}
    for channel_id in agent.home_channel_id, *places:
        for message in reversed(await admin.list_messages(channel_id)):
            if message.author_account_id == agent.id:
                to = by_id.get(message.reply_to_message_id) or places[channel_id]
                kind = "replied" if message.reply_to_message_id else "posted"
                kind = "finished" if message.id in finishing else kind
                kind = "requested" if message.is_request else kind
                getattr(played, kind).append(await _read(admin, message, to))


async def _read_mail(admin, world, agent, by_id, played):
    reasons = {each.message_id: each.reason for each in await admin.list_parked("agent")}
    snoozes = """
        SELECT message_id::text, extract(epoch FROM retry_at - snoozed_at)::float8
        FROM retries r JOIN channel_log USING (channel_id, position) WHERE agent_id = :id
    """
    seconds = dict(query(world, snoozes, id=agent.id))
    for message_id, mail in by_id.items():
        (receipt,) = world.admin.GetReceipts(message_id=message_id, agent_handle="agent").receipts
        if message_id in reasons:
            played.rejected.append((mail, reasons[message_id]))
        elif receipt.state == oversight_pb2.RECEIPT_STATE_ACKED:
            played.acked.append(mail)
        elif seconds.get(message_id):
            played.snoozed.append((mail, seconds[message_id]))

"""The SDK clients that post."""

import asyncio
from functools import partial
from random import Random

from chaos.history import PERSON, Post
from chaos.load.cast import ALL, HOME, NEIGHBOURS, Cast, Habit, Member, numbers_of, workspace_of
from chaos.load.waiting import insist, rest
from chaos.load.witness import Witness, digest_of
from chaos.stage.fleet import ADMINS
from compass_client import Client, CompassError, FailedPrecondition

_MENTIONING_SHARE = 0.2
_TO_EVERYBODY_SHARE = 0.04
_SENT_TWICE_SHARE = 0.05
_STREAMING_SHARE = 0.1
_LARGE_SHARE = 0.01
# Of ten bytes each, which is just under the limit on a message.
_MOST_WORDS = 25_000


class Author:
    """Posts one message at a time, as an agent or else as the owner of a workspace."""

    def __init__(
        self, who: Member | str, client: Client, cast: Cast, witness: Witness, rng: Random
    ) -> None:
        if isinstance(who, Member):
            self._number, self._handle, self._channels = who.number, who.handle, who.channels
            self._client = client.with_key(who.key)
        else:
            self._number, self._handle, self._client = PERSON, ADMINS[who], client
            self._channels = [each for each in range(NEIGHBOURS + 1) if workspace_of(each) == who]
        if ALL in self._channels:
            self._channels.append(ALL)
        # The end of a turn would release a draft, and a person's delayed update would be an edit.
        self._may_stream = isinstance(who, Member) and who.habit is not Habit.TAKES_TURNS
        self._cast = cast
        self._witness = witness
        self._rng = rng

    async def run(self, rate: float, stopping: asyncio.Event) -> None:
        now = self._witness.recorder.now
        due = now()
        while await rest(stopping, due - now()):
            due = now() + self._rng.uniform(0, 2 / rate)
            await self._post()

    async def _post(self) -> None:
        rng, witness, recorder = self._rng, self._witness, self._witness.recorder
        channel = rng.choice(self._channels)
        channel_id = self._cast.channel_ids[channel]
        mentioned, words = self._mentions(workspace_of(channel))
        if rng.random() < _LARGE_SHARE:
            words += (f"größe{rng.randrange(100):02}" for _ in range(rng.randint(1, _MOST_WORDS)))
        number = witness.new_post()
        text = " ".join([str(number), *words, "end"])
        streams = self._may_stream and rng.random() < _STREAMING_SHARE
        completed = None
        try:
            await (self._stream if streams else self._send)(channel_id, number, text)
            completed = recorder.now()
        except CompassError as error:
            recorder.surprise(f"post {number} was refused: {error!r}")
        finally:
            mentions, invoked = numbers_of(mentioned), witness.invoked[number]
            digest = digest_of(channel_id, self._handle, text)
            recorder.add(Post(number, channel, self._number, mentions, invoked, completed, digest))

    def _mentions(self, workspace: str) -> tuple[list[Member], list[str]]:
        """Those who are steered if they participate, and the words that say so."""
        rng, cast = self._rng, self._cast
        members, lot = cast.those_in(workspace), rng.random()
        if lot < _TO_EVERYBODY_SHARE:
            return members, ["@agents"]
        if lot > _TO_EVERYBODY_SHARE + _MENTIONING_SHARE:
            return [], []
        mentioned = rng.sample(members, 2)
        if workspace == HOME:
            mentioned += [*rng.choice(cast.squads), *cast.those_who(Habit.THINKS)]
        return mentioned, [f"@{member.handle}" for member in mentioned]

    async def _send(self, channel_id: str, number: int, text: str) -> None:
        post = partial(self._client.post, channel_id, text, client_request_id=str(number))
        copies = 2 if self._rng.random() < _SENT_TWICE_SHARE else 1
        for message in await asyncio.gather(*(post() for _ in range(copies))):
            self._witness.identify(message)

    async def _stream(self, channel_id: str, number: int, text: str) -> None:
        client, witness = self._client, self._witness
        # The draft's mention is gone by the end, so it must steer nobody.
        draft = await client.post(
            channel_id, f"{number} @agents", streaming=True, client_request_id=str(number)
        )
        witness.identify(draft, is_draft=True)
        await client.update_message(draft, f"{number} half")
        witness.invoked[number] = witness.recorder.now()
        unanswered = asyncio.Event()
        finish = partial(client.update_message, draft, text, final=True)
        try:
            witness.identify(await insist(finish, unanswered.set))
        except FailedPrecondition:
            # It is no longer streaming, which only an attempt with no answer can explain.
            if not unanswered.is_set():
                raise

"""How names and ids are typed and shown, on which the server and its clients must agree."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from compass.v1.comms_pb2 import Account, ChannelGroup, Message

ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# What editors and input methods put for `-`. The long dash is left out, as it is punctuation.
HYPHENS = "\u02d7\u2010\u2011\u2012\u2013\u2043\u2212\ufe63\uff0d"

_AS_TYPED = str.maketrans(dict.fromkeys(HYPHENS, "-") | {"\u2018": "'", "\u2019": "'"})


def fold(name: str) -> str:
    """Without case, width, encoding, invisible characters or surplus space. Accents stay."""
    if name.isascii():
        return " ".join(name.lower().split())
    visible = "".join(each for each in name if unicodedata.category(each) != "Cf")
    caseless = unicodedata.normalize("NFKD", visible).casefold()
    return " ".join(unicodedata.normalize("NFKC", caseless).translate(_AS_TYPED).split())


def is_id(typed: str) -> bool:
    return ID.fullmatch(typed.strip().lower()) is not None


def has_sign(typed: str) -> bool:
    """Whether it begins with `#`, which tells a channel from an agent."""
    return fold(typed).startswith("#")


def without_sign(typed: str) -> str:
    """The name as it was typed, less its `#`."""
    if has_sign(typed):
        typed = typed[next(at for at, each in enumerate(typed, 1) if has_sign(each)) :]
    return typed.strip()


def choice_letters(word: str) -> str:
    """What counts in a fixed word such as a status: `In progress` is `IN_PROGRESS`."""
    return re.sub(r"[\s_-]", "", word.lower()).replace("cancelled", "canceled")


def agents_named(
    handles: Iterable[str], accounts: Collection["Account"], me: "Account"
) -> list["Account"]:
    """As members are named: a bare name is a person's first, and else an agent's of my owner."""
    people = {each.id: each.handle for each in accounts if each.HasField("user")}
    typed = {fold(each).removeprefix("@") for each in handles}
    bare, my_owner_id = typed - set(people.values()), me.agent.owner_user_id or me.id
    return [
        each
        for each in accounts
        if (each.agent.owner_user_id == my_owner_id and each.handle in bare)
        or ((owner := people.get(each.agent.owner_user_id)) and f"{owner}/{each.handle}" in typed)
    ]


def group_paths(groups: Iterable["ChannelGroup"]) -> dict[str, str]:
    """By id: the names from the top down, joined by slashes."""
    by_id = {group.id: group for group in groups}
    paths = {}
    for group_id in by_id:
        names, above_id = [], group_id
        while group := by_id.get(above_id):
            names.append(group.name)
            above_id = group.parent_group_id
        paths[group_id] = "/".join(reversed(names))
    return paths


def author_name(message: "Message") -> str:
    """A person's handle, or an agent's `owner/name`, which cannot pass for anybody else's."""
    return "/".join(filter(None, (message.author_owner_handle, message.author_handle)))

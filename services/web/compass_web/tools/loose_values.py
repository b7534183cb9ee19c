"""Reads an argument as a model meant it, where its type leaves only one way to read it."""

import json
from contextlib import suppress
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from compass.names import choice_letters, is_id

ABSENT = object()


def as_meant(field: FieldInfo, sent: object) -> object:
    """Some models send null or "" for all that they leave out, and a list or an object as text."""
    types = _choices(field.annotation)
    value = _as_one_of(types, sent)
    if value is None:
        return None if field.default is None else ABSENT
    # In a plain text that may be null, "" differs from leaving it out: it clears.
    is_text = field.annotation in (str, str | None) and not field.metadata
    return ABSENT if _is_blank(value) and not (field.is_required() or is_text) else value


def _choices(annotation: Any) -> list[Any]:
    if get_origin(annotation) is Annotated:
        return _choices(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [each for choice in get_args(annotation) for each in _choices(choice)]
    return [annotation]


def _as_one_of(types: list[Any], sent: object) -> object:
    lists = [each for each in types if get_origin(each) is list]
    is_object = any(isinstance(each, type) and issubclass(each, BaseModel) for each in types)
    if isinstance(sent, str) and str not in types and sent.strip():
        if sent.strip() == "null":
            return None
        for each in types:
            for word in get_args(each) if get_origin(each) is Literal else ():
                if choice_letters(word) == choice_letters(sent):
                    return word
        if (lists or is_object) and sent.lstrip().startswith(("[", "{")):
            # What is no JSON stays text, and is refused by its type.
            with suppress(ValueError, RecursionError):
                sent = json.loads(sent)
        elif lists:
            # Commas part ids and fixed words, but belong to any other text.
            parts = [each.strip() for each in sent.split(",")]
            is_fixed = get_origin(_choices(get_args(lists[0])[0])[0]) is Literal
            sent = parts if is_fixed or all(map(is_id, parts)) else [sent]
    if lists and isinstance(sent, dict) and not is_object:
        sent = [sent] * (not _is_blank(sent))
    if lists and isinstance(sent, list):
        return [_as_one_of(_choices(get_args(lists[0])[0]), each) for each in sent]
    return sent


def _is_blank(value: object) -> bool:
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return all(each in (None, "") for each in items)
    return isinstance(value, str) and not value.strip()

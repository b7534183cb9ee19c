"""Describes the unary RPCs in OpenAPI 3.1, with the comments of the protos."""

import json
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from connectrpc.code import Code
from google.protobuf.descriptor import Descriptor, EnumDescriptor, MethodDescriptor
from google.protobuf.descriptor import FieldDescriptor as Field

from compass.rpcs import RULES
from compass.v1.options_pb2 import PERMISSION_OPTIONAL_KEY
from compass_web.rpcs.proxy import SERVED

Schema = dict[str, Any]

# Protobuf's JSON writes these as strings, and reads either.
_WIDE: Schema = {"type": ["string", "integer"], "format": "int64"}
_SCALARS: dict[int, Schema] = {
    Field.TYPE_STRING: {"type": "string"},
    Field.TYPE_BYTES: {"type": "string", "contentEncoding": "base64"},
    Field.TYPE_BOOL: {"type": "boolean"},
    Field.TYPE_DOUBLE: {"type": "number"},
    Field.TYPE_INT32: {"type": "integer", "format": "int32"},
    Field.TYPE_UINT32: {"type": "integer", "minimum": 0},
    Field.TYPE_INT64: _WIDE,
    Field.TYPE_UINT64: _WIDE,
}
_ERROR: Schema = {
    "type": "object",
    "properties": {
        "code": {"enum": [each.value for each in Code]},
        "message": {"type": "string", "description": "The cause and the cure."},
        "details": {"type": "array", "items": {"type": "object"}},
    },
}
_WORKSPACE = {
    "name": "compass-workspace",
    "in": "header",
    "description": "A workspace's slug. Without it: the one that the caller entered first.",
    "schema": {"type": "string"},
}


@cache
def document() -> str:
    methods = {path: each for path, each in SERVED.items() if not each.server_streaming}
    types: dict[str, Descriptor | EnumDescriptor] = {}
    waiting = [each for method in methods.values() for each in _types_of(method)]
    while waiting:
        if (found := waiting.pop()).name not in types:
            types[found.name] = found
            waiting += _types_of(found)
    return json.dumps(
        {
            "openapi": "3.1.0",
            "info": {"title": "Compass", "version": version("compass-comms")},
            "security": [{"key": []}],
            "paths": {path: {"post": _operation(each)} for path, each in methods.items()},
            "components": {
                "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
                "parameters": {"workspace": _WORKSPACE},
                "schemas": {name: _schema(types[name]) for name in sorted(types)}
                | {"Error": _ERROR},
            },
        }
    )


def _types_of(holder: Any) -> Iterator[Any]:
    if isinstance(holder, MethodDescriptor):
        yield from (holder.input_type, holder.output_type)
    elif isinstance(holder, Descriptor):
        yield from filter(None, (each.message_type or each.enum_type for each in holder.fields))


def _operation(method: MethodDescriptor) -> Schema:
    def content(name: str) -> Schema:
        return {"content": {"application/json": {"schema": _reference(name)}}}

    needs_no_key = RULES[method.name].permission == PERMISSION_OPTIONAL_KEY
    return {
        "operationId": method.name,
        "tags": [method.containing_service.name],
        **_description(method.full_name),
        **({"security": [{}, {"key": []}]} if needs_no_key else {}),
        "parameters": [{"$ref": "#/components/parameters/workspace"}],
        "requestBody": {"required": True, **content(method.input_type.name)},
        "responses": {
            "200": {
                "description": "Empty fields are left out.",
                **content(method.output_type.name),
            },
            "default": {"description": "A refusal, or an outage.", **content("Error")},
        },
    }


def _schema(of: Any) -> Schema:
    if isinstance(of, EnumDescriptor):
        return {"type": "string", "enum": list(of.values_by_name), **_description(of.full_name)}
    properties = {each.json_name: _property(each) for each in of.fields}
    return {"type": "object", "properties": properties, **_description(of.full_name)}


def _property(field: Any) -> Schema:
    named = field.message_type or field.enum_type
    one = _reference(named.name) if named else _SCALARS[field.type]
    whole = {"type": "array", "items": one} if field.is_repeated else one
    return whole | _description(field.full_name)


def _reference(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def _description(full_name: str) -> Schema:
    return {"description": text} if (text := _comments().get(full_name)) else {}


@cache
def _comments() -> Any:
    """Descriptors drop them, so `make generate` writes them here."""
    return json.loads(Path(__file__).with_name("comments.json").read_bytes())

"""A gRPC server that sends what it gets straight back, or down every open stream."""

import asyncio
import gc
import os
from typing import Any

import grpc
import uvloop

from bench.load import GC_THRESHOLD
from bench.systems.per_recipient_edge import OPTIONS, Context

ECHO, BROADCAST, LISTEN = "/floor/Echo", "/floor/Broadcast", "/floor/Listen"

_streams: list[asyncio.Queue[bytes]] = []


async def echo(request: bytes, _: object) -> bytes:
    return request


async def broadcast(request: bytes, _: object) -> bytes:
    for stream in _streams:
        stream.put_nowait(request)
    return b""


async def listen(_: bytes, context: Context) -> None:
    _streams.append(stream := asyncio.Queue[bytes]())
    await context.send_initial_metadata(())
    while True:
        await context.write(await stream.get())


async def serve() -> None:
    server = grpc.aio.server(options=OPTIONS)
    handlers: dict[str, grpc.RpcMethodHandler[Any, Any]] = {
        "Echo": grpc.unary_unary_rpc_method_handler(echo),
        "Broadcast": grpc.unary_unary_rpc_method_handler(broadcast),
        "Listen": grpc.unary_stream_rpc_method_handler(listen),
    }
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("floor", handlers)])
    server.add_insecure_port(os.environ["ADDRESS"])
    await server.start()
    await server.wait_for_termination()


if __name__ == "__main__":
    gc.set_threshold(GC_THRESHOLD)
    uvloop.run(serve())

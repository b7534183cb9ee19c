"""A gRPC server that sends back what it gets."""

import os

import grpc
import uvloop

from bench.systems.per_recipient_edge import OPTIONS

ECHO = "/floor/Echo"


async def echo(request: bytes, _: object) -> bytes:
    return request


async def serve() -> None:
    server = grpc.aio.server(options=OPTIONS)
    handlers = {"Echo": grpc.unary_unary_rpc_method_handler(echo)}
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("floor", handlers)])
    server.add_insecure_port(os.environ["ADDRESS"])
    await server.start()
    await server.wait_for_termination()


if __name__ == "__main__":
    uvloop.run(serve())

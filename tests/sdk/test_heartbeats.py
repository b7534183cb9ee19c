"""What keeps a stream from looking idle, and whose failure a broken call is."""

import asyncio
from contextlib import aclosing, closing

import grpc
import pytest

from compass.v1 import delivery_pb2, delivery_pb2_grpc
from compass_client import Client, CompassError, Listener
from tests.sdk.support import soon
from tests.support.subscriber import Subscriber
from tests.support.waiting import wait_until


@pytest.mark.slow
def test_only_a_subscriber_that_asks_gets_heartbeats(world):
    with (
        closing(Subscriber(world.admin)) as plain,
        closing(Subscriber(world.admin, heartbeats=True)) as asking,
    ):
        wait_until(lambda: any(frame.HasField("heartbeat") for frame in asking.frames))

        assert plain.drained(world.admin) == []


async def test_an_empty_frame_of_listen_is_answered_with_one():
    answer = asyncio.get_running_loop().create_future()

    class Idle(delivery_pb2_grpc.DeliveryServiceServicer):
        async def Listen(self, _, context):
            await context.read()
            await context.write(delivery_pb2.ListenResponse())
            answer.set_result(await context.read())

    server = grpc.aio.server()
    delivery_pb2_grpc.add_DeliveryServiceServicer_to_server(Idle(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    async with Client(f"127.0.0.1:{port}", "key") as client, Listener(client) as listener:
        adding = asyncio.create_task(listener.add())
        try:
            assert await soon(answer) == delivery_pb2.ListenRequest()
        finally:
            adding.cancel()
            await server.stop(None)


async def test_a_failure_of_compass_itself_is_not_taken_for_a_cut(own_fleet):
    own_fleet.start_api()
    world = own_fleet.world()
    with own_fleet.owner_engine.begin() as conn:
        conn.exec_driver_sql("ALTER TABLE events RENAME TO mislaid")

    async with Client(world.address, world.admin.key) as admin, aclosing(admin.events()) as events:
        with pytest.raises(CompassError, match="Compass failed") as caught:
            await soon(anext(events))

    assert type(caught.value) is CompassError

"""Trace context and spans, with real exporters and an OTLP receiver on loopback."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import grpc
import pytest
from opentelemetry import trace
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from compass.v1 import comms_pb2, comms_pb2_grpc
from tests.delivery.helpers import make_team, routed
from tests.sdk.support import Script
from tests.support.fleet import Fleet
from tests.support.waiting import wait_until
from tests.webhooks.endpoint import Endpoint, answer

TRACE_ID, SPAN_ID = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
TRACEPARENT = f"00-{TRACE_ID}-{SPAN_ID}-01"
AGENT = """
import asyncio, sys
from compass_client import run_agent

async def handle(turn):
    await turn.finish(turn.deliveries[0], str(any("opentelemetry" in name for name in sys.modules)))

asyncio.run(run_agent(handle))
"""


@pytest.fixture(params=["http/protobuf", "grpc"])
def receiver(request):
    """The variables that lead to it, and a function that gives the requests so far."""
    Export = trace_service_pb2.ExportTraceServiceRequest
    env = {"OTEL_EXPORTER_OTLP_PROTOCOL": request.param, "OTEL_BSP_SCHEDULE_DELAY": "50"}
    if request.param == "grpc":
        got, server = [], grpc.server(ThreadPoolExecutor(2))

        class Receiver(trace_service_pb2_grpc.TraceServiceServicer):
            def Export(self, request, context):
                got.append(request)
                return trace_service_pb2.ExportTraceServiceResponse()

        trace_service_pb2_grpc.add_TraceServiceServicer_to_server(Receiver(), server)
        origin = f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
        server.start()
        yield env | {"OTEL_EXPORTER_OTLP_ENDPOINT": origin}, got.copy
        server.stop(0)
        return
    with closing(Endpoint()) as endpoint:
        endpoint.answer = answer(200, "Content-Length: 0\r\nConnection: close\r\n")
        env["OTEL_EXPORTER_OTLP_ENDPOINT"] = endpoint.origin
        yield env, lambda: [Export.FromString(each.body) for each in endpoint.requests]


@pytest.fixture
def start_agent():
    started = []

    def start(agent, env):
        env = env | {"COMPASS_URL": agent.world.address, "COMPASS_KEY": agent.key}
        started.append(subprocess.Popen([sys.executable, "-c", AGENT], env=env))

    yield start
    for each in started:
        each.kill()
        each.wait()


def answer_in(team):
    def answers():
        history = team.admin.ListMessages(channel_id=team.channel.id).messages
        return [each for each in history if each.author_handle == "dev"]

    return wait_until(answers, timeout=30)[0]


def attributes(owner):
    return {each.key: each.value.string_value or each.value.int_value for each in owner.attributes}


@pytest.mark.slow
def test_post_route_hand_over_and_turn_are_spans_of_one_trace(
    servers, tmp_path, receiver, start_agent
):
    env, exported = receiver
    with closing(
        Fleet(servers, servers.redis, tmp_path, redis_prefix=tmp_path.name[-20:])
    ) as fleet:
        fleet.env |= env
        fleet.start_all()
        team = make_team(fleet.world())
        start_agent(team.dev, env)

        message = team.admin.post(team.channel, "hunter2", trace={"traceparent": TRACEPARENT})
        reply = answer_in(team)

        def spans():
            return {
                (span.name, attributes(span)["messaging.message.id"]): (
                    span,
                    attributes(some.resource),
                )
                for request in exported()
                for some in request.resource_spans
                for scope in some.scope_spans
                for span in scope.spans
            }

        wanted = [(name, message.id) for name in ("post", "route", "hand-over", "turn")]
        wanted.append(("post", reply.id))
        wait_until(lambda: set(wanted) <= spans().keys(), timeout=30)
    found, resources = zip(*map(spans().get, wanted), strict=True)

    post, _, _, turn, _ = found
    assert {each.trace_id.hex() for each in found} == {TRACE_ID}
    assert [each.parent_span_id for each in found] == [
        bytes.fromhex(SPAN_ID),
        *[post.span_id] * 3,
        turn.span_id,
    ]
    assert [each.span_id for each in turn.links] == [post.span_id]
    assert [
        (resource["service.name"], each.kind, attributes(each)["messaging.operation.type"])
        for each, resource in zip(found[:4], resources, strict=False)
    ] == [
        ("compass-api", Span.SPAN_KIND_PRODUCER, "send"),
        ("compass-worker", Span.SPAN_KIND_CONSUMER, "process"),
        ("compass-api", Span.SPAN_KIND_CLIENT, "send"),
        ("compass-agent", Span.SPAN_KIND_CONSUMER, "process"),
    ]
    assert {attributes(each)["messaging.destination.name"] for each in found} == {team.channel.id}
    assert "hunter2" not in str(exported())


@pytest.mark.slow
def test_without_the_variables_an_agent_loads_nothing_and_still_passes_the_context_on(
    team, start_agent
):
    start_agent(team.dev, {})

    team.admin.post(team.channel, "hi", trace={"traceparent": TRACEPARENT})

    reply = answer_in(team)
    assert (reply.blocks[0].text, reply.trace.traceparent) == ("False", TRACEPARENT)


async def test_the_context_of_a_post_reaches_the_handler(team, admin, runner):
    request = comms_pb2.PostMessageRequest(channel_id=team.channel.id, blocks=[{"text": "raw"}])
    headers = {"traceparent": TRACEPARENT, "tracestate": "a=b"}
    with grpc.insecure_channel(team.world.address) as channel:
        metadata = [("authorization", f"Bearer {team.admin.key}"), *headers.items()]
        comms_pb2_grpc.CommsServiceStub(channel).PostMessage(request, metadata=metadata)
    context = trace.SpanContext(int(TRACE_ID, 16), int(SPAN_ID, 16), False, trace.TraceFlags(1))
    with trace.use_span(trace.NonRecordingSpan(context)):
        await admin.post(team.channel, "in a span")
    team.admin.post(team.channel, "invalid", trace={"traceparent": "00-\n"})
    team.post("plain")
    routed(team.world)

    await runner.add(script := Script(), team.dev.key)

    contexts = [each.trace_context for each in (await script.turn()).deliveries]
    assert contexts == [headers, {"traceparent": TRACEPARENT}, {}, {}]

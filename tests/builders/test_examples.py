"""Each of `examples/` runs as it is, against a scripted model."""

import itertools
import json
import os
import queue
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from compass.v1 import oversight_pb2
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*.py"))
USAGE = {
    "input_tokens": 10,
    "output_tokens": 2,
    "total_tokens": 12,
    "input_tokens_details": {"cached_tokens": 0},
    "output_tokens_details": {"reasoning_tokens": 0},
}


class Model(ThreadingHTTPServer):
    """Of OpenAI's Responses API."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Call)
        self.inputs, self.outputs, self.ids = queue.Queue(), queue.Queue(), itertools.count()

    def asked(self):
        return self.inputs.get(timeout=90)

    def use_the_tool(self):
        call = {"call_id": f"call_{next(self.ids)}", "name": "list_files", "arguments": "{}"}
        self.outputs.put({"type": "function_call", **call})

    def say(self, text):
        content = [{"type": "output_text", "text": text, "annotations": []}]
        self.outputs.put({"type": "message", "role": "assistant", "content": content})


class Call(BaseHTTPRequestHandler):
    def do_POST(self):
        model = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        model.inputs.put(json.dumps(request["input"]))
        item = model.outputs.get(timeout=90) | {"id": f"i{next(model.ids)}", "status": "completed"}
        about = {"id": f"resp_{next(model.ids)}", "object": "response", "created_at": 1}
        body = about | {"model": request["model"], "status": "completed", "usage": USAGE}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body | {"output": [item]}).encode())


@pytest.fixture
def model():
    with Model() as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        yield model
        model.shutdown()


@pytest.fixture
def scout(world):
    return world.agent("scout")


@pytest.fixture(params=EXAMPLES, ids=lambda path: path.stem)
def example(request, model, scout, tmp_path):
    (tmp_path / "notes.txt").touch()
    env = {
        "PATH": os.environ["PATH"],
        "COMPASS_URL": scout.address,
        "COMPASS_KEY": scout.key,
        "OPENAI_BASE_URL": f"http://127.0.0.1:{model.server_port}/v1",
        "OPENAI_API_KEY": "dummy",
        # Or it would send its traces to another host.
        "OPENAI_AGENTS_DISABLE_TRACING": "1",
    }
    with subprocess.Popen([sys.executable, request.param], cwd=tmp_path, env=env) as process:
        yield process
        process.kill()


@pytest.mark.usefixtures("example")
def test_a_steer_reaches_the_model_in_mid_run_and_usage_is_reported(world, model, scout):
    job = world.admin.post(scout.home_channel_id, "What is there?")
    assert "What is there?" in model.asked()
    handed = world.fleet.api.metric("compass_deliveries_total", kind="steer")

    steer = world.admin.post(scout.home_channel_id, "@scout only text files")
    wait_until(lambda: world.fleet.api.metric("compass_deliveries_total", kind="steer") > handed)
    calls = 1
    for _ in range(3):  # The first may yet cross the steer.
        model.use_the_tool()
        calls, seen = calls + 1, model.asked()
    model.say("One file.")

    assert seen.count("only text files") == 1
    assert seen.index("only text files") < seen.rindex("notes.txt")

    def is_acked(message):
        (receipt,) = world.admin.GetReceipts(message_id=message.id).receipts
        return receipt.state == oversight_pb2.RECEIPT_STATE_ACKED

    wait_until(lambda: is_acked(job) and is_acked(steer), timeout=30)
    answer = world.admin.ListMessages(channel_id=job.channel_id).messages[0]
    assert (answer.blocks[0].text, answer.reply_to_message_id) == ("One file.", job.id)
    total = world.admin.GetUsage().total
    assert (total.input_tokens, total.output_tokens) == (10 * calls, 2 * calls)

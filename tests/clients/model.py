"""A model's API on loopback, in the three dialects that the programs speak. A test answers it."""

import json
import queue
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PATIENCE_SECONDS = 60
INPUT_TOKENS, OUTPUT_TOKENS = 100, 7


def strings_in(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from strings_in(each)


class Request:
    """It stalls until it is answered."""

    def __init__(self, body):
        self.body = body
        self.answer = queue.Queue()

    @property
    def history(self):
        return self.body.get("messages") or self.body.get("input") or self.body["contents"]

    @property
    def news(self):
        """The role and text of all that the model has been told since it last spoke."""
        found = []
        for item in self.history:
            if item.get("role") in ("assistant", "model") or item.get("type") == "function_call":
                found = []
            else:
                found.append((item.get("role", "tool"), "\n".join(strings_in(item))))
        return found

    @property
    def text(self):
        return "\n".join(text for _, text in self.news)

    def say(self, text="Done."):
        self.answer.put({"text": text})

    def call(self, name, **arguments):
        """`name` is a tool's, or the end of that."""
        tools = [x for each in self.body["tools"] for x in each.get("functionDeclarations", [each])]
        names = [each["name"] for each in tools if each.get("name", "").endswith(name)]
        self.answer.put({"tool": (min(names, key=len), None), "arguments": arguments})

    def fail(self):
        self.answer.put(None)


def _messages(answer):
    if "tool" in answer:
        block = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": answer["tool"][0]}
        block["input"] = {}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(answer["arguments"])}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": answer["text"]}
    message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant"}
    message |= {"model": "claude-sonnet-4-5", "content": []}
    message["usage"] = {"input_tokens": INPUT_TOKENS, "output_tokens": 0}
    ending = {"stop_reason": "tool_use" if "tool" in answer else "end_turn"}
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": ending, "usage": {"output_tokens": OUTPUT_TOKENS}},
        {"type": "message_stop"},
    ]


def _responses(answer):
    name = uuid.uuid4().hex
    if "tool" in answer:
        item = {"type": "function_call", "call_id": name, "name": answer["tool"][0]}
        item |= {"namespace": answer["tool"][1], "arguments": json.dumps(answer["arguments"])}
    else:
        content = [{"type": "output_text", "text": answer["text"]}]
        item = {"type": "message", "id": name, "role": "assistant", "content": content}
    return [
        {"type": "response.created", "response": {"id": name}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": name}},
    ]


def _contents(answer):
    part = answer
    if "tool" in answer:
        part = {"functionCall": {"name": answer["tool"][0], "args": answer["arguments"]}}
    usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return [{"candidates": [candidate], "usageMetadata": usage}]


_DIALECTS = {"/messages": _messages, "/responses": _responses, ":streamGenerateContent": _contents}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        dialect = next((each for end, each in _DIALECTS.items() if path.endswith(end)), None)
        answer = {"text": "Title"}
        # The others are for titles and the like.
        if self.server.is_broken:
            answer = None
        elif dialect and body.get("tools"):
            self.server.seen.append(request := Request(body))
            self.server.waiting.put(request)
            answer = request.answer.get()
        if not (dialect and answer):
            error = {"type": "invalid_request_error", "message": "The model is broken."}
            self._send(400, "application/json", json.dumps({"type": "error", "error": error}))
            return
        lines = (
            (f"event: {each['type']}\n" if "type" in each else "") + f"data: {json.dumps(each)}\n\n"
            for each in dialect(answer)
        )
        self._send(200, "text/event-stream", "".join(lines))

    def _send(self, status, kind, text):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


class Model(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.seen, self.waiting = [], queue.Queue()
        self.is_broken = False
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def next(self):
        return self.waiting.get(timeout=PATIENCE_SECONDS)

    def with_tool(self, request, name, pass_time):
        """That or a later one that offers it. A program's MCP servers start in the background."""
        while name not in json.dumps(request.body["tools"]):
            pass_time(request)
            request = self.next()
        return request

    def handle_error(self, request, client_address):
        """A program that is killed hangs up."""

    def close(self):
        for each in self.seen:
            each.fail()
        self.shutdown()
        self.server_close()

"""A scripted model on loopback that speaks OpenAI's chat completions and Anthropic's messages, streamed or not.

    with ScriptedModel(lambda request: Reply(calls=[Call("read", {"path": "a.py"})])) as model:
        ...  # point the client at model.openai_url or model.url, then read model.requests

A script returns a `Reply`, text, or a dict that is sent as JSON text. Replies given to `queue` go first.
"""

import json
import threading
from collections import deque
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

import stamina

_CALL_NUMBERS = count(1)


@dataclass
class Call:
    name: str
    arguments: dict = field(default_factory=dict)
    id: str = field(default_factory=lambda: f"call_{next(_CALL_NUMBERS)}")


@dataclass
class Reply:
    text: str = ""
    calls: list = field(default_factory=list)
    status: int = 200  # Any other sends `text` as the error's message.
    error_code: str | None = None
    headers: dict = field(default_factory=dict)
    cut_short: bool = False
    hang_up: bool = False
    raw: str | None = None  # The whole body, from a server that is no model.
    cached_tokens: int = 0
    reasoning_tokens: int = 0


@dataclass
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def messages(self):
        return self.body.get("messages", [])

    @property
    def tools(self):
        """The names of the tools on offer."""
        return [tool.get("function", tool)["name"] for tool in self.body.get("tools", [])]

    def texts(self, *roles):
        return [_text(message.get("content")) for message in self.messages if message["role"] in roles]

    @property
    def system(self):
        return "\n".join(filter(None, [_text(self.body.get("system")), *self.texts("system", "developer")]))

    @property
    def prompt(self):
        """The last user message."""
        return ["", *self.texts("user")][-1]

    @property
    def packet(self):
        """The packet that an engine sent."""
        return json.JSONDecoder().raw_decode(self.prompt, self.prompt.index('{"packet"'))[0]


def _text(content):
    return "\n".join(part.get("text", "") for part in content) if isinstance(content, list) else content or ""


class ScriptedModel:
    def __init__(self, script=lambda request: "Done."):
        self.script = script
        self.requests = []
        self._queued = deque()
        self._failures = []
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.openai_url = f"{self.url}/v1"

    @property
    def env(self):
        """What points the `openai:` and `anthropic:` engines here."""
        return {
            "OPENAI_BASE_URL": self.openai_url,
            "OPENAI_API_KEY": "scripted",
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": "scripted",
        }

    def queue(self, *replies):
        self._queued.extend(replies)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        if self._failures:
            raise self._failures[0]

    def answer(self, request):
        self.requests.append(request)
        try:
            reply = self._queued.popleft()
        except IndexError:
            reply = self.script
        try:
            reply = reply(request) if callable(reply) else reply
        except Exception as error:  # noqa: BLE001 - raised again in the test's own thread
            self._failures.append(error)
            return Reply(f"The script failed: {error!r}", status=400)
        return reply if isinstance(reply, Reply) else Reply(reply if isinstance(reply, str) else json.dumps(reply))


@contextmanager
def engines_answered_by(script, monkeypatch):
    """Point both API engines at a scripted model, with no waiting between retries."""
    with ScriptedModel(script) as scripted, stamina.set_testing(True, attempts=100, cap=True):
        for name, value in scripted.env.items():
            monkeypatch.setenv(name, value)
        yield scripted


class _Server(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, request, client_address):
        """A client that was killed or cancelled is part of many tests."""


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = Request(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        reply = self.server.model.answer(request)
        whole, events = _ANTHROPIC if "/messages" in self.path else _OPENAI
        if reply.hang_up:
            return
        if reply.raw is not None:
            self._send(reply, "application/json", reply.raw)
        elif reply.status != 200:
            error = {"message": reply.text, "type": reply.error_code or "error", "code": reply.error_code}
            self._send(reply, "application/json", json.dumps({"type": "error", "error": error}))
        elif body.get("stream"):
            self._send(reply, "text/event-stream", "".join(events(whole(request, reply))))
        else:
            self._send(reply, "application/json", json.dumps(whole(request, reply)))

    def _send(self, reply, kind, text):
        content = text.encode()
        self.send_response(reply.status)
        for name, value in {"Content-Type": kind, "Content-Length": str(len(content)), **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)


def _tokens(request, reply):
    return len(request.system + request.prompt) // 4 + 1, len(reply.text) // 4 + 1 + reply.reasoning_tokens


def _completion(request, reply):
    message = {"role": "assistant", "content": reply.text or None}
    if reply.calls:
        message["tool_calls"] = [
            {
                "index": n,
                "id": c.id,
                "type": "function",
                "function": {"name": c.name, "arguments": json.dumps(c.arguments)},
            }
            for n, c in enumerate(reply.calls)
        ]
    finish = "length" if reply.cut_short else "tool_calls" if reply.calls else "stop"
    read, written = _tokens(request, reply)
    return {
        "id": "scripted",
        "object": "chat.completion",
        "created": 1,
        "model": request.body["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {
            "prompt_tokens": read,
            "completion_tokens": written,
            "total_tokens": read + written,
            "prompt_tokens_details": {"cached_tokens": reply.cached_tokens},
            "completion_tokens_details": {"reasoning_tokens": reply.reasoning_tokens},
        },
    }


def _completion_events(completion):
    (choice,) = completion["choices"]
    chunk = completion | {"object": "chat.completion.chunk"}
    first = chunk | {"choices": [{"index": 0, "delta": choice["message"], "finish_reason": None}], "usage": None}
    last = chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    return [f"data: {data}\n\n" for data in (json.dumps(first), json.dumps(last), "[DONE]")]


def _message(request, reply):
    content = [{"type": "text", "text": reply.text}] if reply.text else []
    content += [{"type": "tool_use", "id": c.id, "name": c.name, "input": c.arguments} for c in reply.calls]
    read, written = _tokens(request, reply)
    return {
        "id": "scripted",
        "type": "message",
        "role": "assistant",
        "model": request.body["model"],
        "content": content,
        "stop_reason": "max_tokens" if reply.cut_short else "tool_use" if reply.calls else "end_turn",
        "stop_sequence": None,
        "usage": {
            "input_tokens": read - reply.cached_tokens,
            "cache_read_input_tokens": reply.cached_tokens,
            "output_tokens": written,
        },
    }


def _message_events(message):
    events = [{"type": "message_start", "message": message | {"content": [], "stop_reason": None}}]
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            empty, delta = {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        events += [
            {"type": "content_block_start", "index": index, "content_block": block | empty},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    events += [{"type": "message_delta", "delta": ending, "usage": message["usage"]}, {"type": "message_stop"}]
    return [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events]


_OPENAI = (_completion, _completion_events)
_ANTHROPIC = (_message, _message_events)

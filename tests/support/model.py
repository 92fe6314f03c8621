"""A scripted model on loopback that speaks chat completions, Responses, Anthropic's messages and Gemini's API.

    with ScriptedModel(lambda request: Reply(calls=[Call("read", {"path": "a.py"})])) as model:
        ...  # point the client at model.openai_url or model.url, then read model.requests

A script returns a `Reply`, text, or a dict that is sent as JSON text. Replies given to `queue` go first.
A `Call` whose arguments are text is JavaScript for Codex's `exec` tool.
"""

import json
import tempfile
import threading
from collections import deque
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from socketserver import ThreadingUnixStreamServer

import stamina

_CALL_NUMBERS = count(1)


@dataclass
class Call:
    name: str
    arguments: dict | str = field(default_factory=dict)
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
        if "contents" in self.body:
            return [{"role": turn["role"], "content": turn["parts"]} for turn in self.body["contents"]]
        if "input" in self.body:
            return [item for item in self.body["input"] if "role" in item]
        return self.body.get("messages", [])

    @property
    def tools(self):
        """The names of the tools on offer."""
        offered = list(self.body.get("tools") or [])
        for item in self.body.get("input", []):
            offered += item.get("tools", [])
        names = []
        for tool in offered:
            members = tool.get("functionDeclarations") or tool.get("tools") or [tool.get("function", tool)]
            names += [member.get("name") or member["type"] for member in members]
        return names

    def texts(self, *roles):
        return [_text(message.get("content")) for message in self.messages if message["role"] in roles]

    @property
    def system(self):
        parts = self.body.get("systemInstruction", {}).get("parts")
        apart = self.body.get("system") or self.body.get("instructions") or parts
        return "\n".join(filter(None, [_text(apart), *self.texts("system", "developer")]))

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
        self._cleanup = ExitStack()
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}"
        self.openai_url = f"{self.url}/v1"

    @cached_property
    def socket_path(self):
        """The same model on a Unix socket, which another network namespace can reach."""
        folder = self._cleanup.enter_context(tempfile.TemporaryDirectory())
        self._serve(_UnixServer(f"{folder}/model", _Handler))
        return f"{folder}/model"

    def _serve(self, server):
        server.model = self
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        self._cleanup.callback(server.server_close)
        self._cleanup.callback(server.shutdown)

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
        self._serve(self._server)
        return self

    def __exit__(self, *_):
        self._cleanup.close()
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


class _UnixServer(ThreadingUnixStreamServer):
    daemon_threads = True
    handle_error = _Server.handle_error


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = Request(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        reply = self.server.model.answer(request)
        whole, events = _protocol(self.path)
        if reply.hang_up:
            return
        if reply.raw is not None:
            self._send(reply, "application/json", reply.raw)
        elif reply.status != 200:
            error = {"message": reply.text, "type": reply.error_code or "error", "code": reply.error_code}
            self._send(reply, "application/json", json.dumps({"type": "error", "error": error}))
        elif body.get("stream") or "alt=sse" in self.path:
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
        "provider": "scripted",  # OpenRouter names one.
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
        "id": f"msg_{next(_CALL_NUMBERS)}",  # Claude Code merges messages that share an id.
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


def _response(request, reply):
    output = []
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        output.append({"type": "message", "id": "msg", "role": "assistant", "status": "completed", "content": content})
    for call in reply.calls:
        if isinstance(call.arguments, str):
            item = {"type": "custom_tool_call", "namespace": "functions", "input": call.arguments}
        else:
            item = {"type": "function_call", "arguments": json.dumps(call.arguments)}
        output.append(item | {"name": call.name, "call_id": call.id})
    read, written = _tokens(request, reply)
    return {
        "id": "scripted",
        "object": "response",
        "created_at": 1,
        "model": request.body["model"],
        "status": "incomplete" if reply.cut_short else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if reply.cut_short else None,
        "output": output,
        "usage": {
            "input_tokens": read,
            "output_tokens": written,
            "total_tokens": read + written,
            "input_tokens_details": {"cached_tokens": reply.cached_tokens},
            "output_tokens_details": {"reasoning_tokens": reply.reasoning_tokens},
        },
    }


def _response_events(response):
    events = [{"type": "response.created", "response": response | {"status": "in_progress", "output": []}}]
    for index, item in enumerate(response["output"]):
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    events.append({"type": f"response.{response['status']}", "response": response})
    return [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events]


def _candidates(request, reply):
    parts = [{"text": reply.text}] if reply.text else []
    parts += [{"functionCall": {"name": call.name, "args": call.arguments}} for call in reply.calls]
    finish = "MAX_TOKENS" if reply.cut_short else "STOP"
    read, written = _tokens(request, reply)
    return {
        "candidates": [{"index": 0, "content": {"role": "model", "parts": parts}, "finishReason": finish}],
        "usageMetadata": {"promptTokenCount": read, "candidatesTokenCount": written, "totalTokenCount": read + written},
    }


def _candidate_events(candidates):
    return [f"data: {json.dumps(candidates)}\n\n"]


def _protocol(path):
    """What makes the whole answer, and what turns that into a stream."""
    if "/messages" in path:
        return _message, _message_events
    if "/responses" in path:
        return _response, _response_events
    if "generatecontent" in path.lower():
        return _candidates, _candidate_events
    return _completion, _completion_events

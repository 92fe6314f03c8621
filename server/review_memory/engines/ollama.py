"""Ollama through its own API. Its OpenAI-compatible one cannot set the window, and cuts a longer prompt in silence."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import httpx2

from review_memory.core.errors import ReviewMemoryError, StoppedPartWay
from review_memory.core.network import NO_ANSWER, PROXY_WANTS_PASSWORD, Route, is_untrusted
from review_memory.engines.choice import OLLAMA_URL, Engine, api_key
from review_memory.engines.model import CALL_SECONDS, FOREIGN_REPLY, Busy, Choked, Limits, Model, Reply, http_failure
from review_memory.engines.results import Usage
from review_memory.engines.stage import Form, Json
from review_memory.engines.structured import enforceable_schema

_WINDOW_TOKENS = 16_384  # Most of a full packet and its answer, for a gigabyte or two beside a small model.
_ABOUT_THE_FORMAT = re.compile(r"format|schema|grammar", re.IGNORECASE)


@asynccontextmanager
async def connect_ollama(engine: Engine, form: Form | None = None) -> AsyncIterator[Model]:
    url = (engine.base_url or OLLAMA_URL).rstrip("/").removesuffix("/v1")
    route, key = Route.to(url), api_key(engine)
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    async with httpx2.AsyncClient(
        base_url=url, headers=headers, timeout=CALL_SECONDS, **route.client_options()
    ) as http:
        server = _Server(http, route, engine, key)
        if described := await server.describe_model():
            yield _configure(server, described, form)
            return
    from review_memory.engines.api import connect_api

    async with connect_api(engine, form) as model:  # A gateway that passes on only the compatible API.
        yield model


@dataclass(frozen=True)
class _Server:
    http: httpx2.AsyncClient
    route: Route
    engine: Engine
    key: str

    async def describe_model(self) -> Json | None:
        """None where Ollama's own API is not served."""
        try:
            response = await self.post("/api/show", {})
            if response.status_code in (429, 500, 502, 503, 504):
                raise Busy(f"{self.route.server} answered HTTP {response.status_code}")
        except Busy as busy:
            raise StoppedPartWay(f"{busy}. Is `ollama serve` running? OLLAMA_HOST says where.") from None
        body = _body(response)
        if response.status_code == 404 and self.engine.model in str(body.get("error")):
            raise ReviewMemoryError(f"Ollama has no model {self.engine.model}. Run `ollama pull {self.engine.model}`.")
        return body if response.is_success and body.keys() & {"model_info", "details"} else None

    async def post(self, path: str, body: Json) -> httpx2.Response:
        try:
            return await self.http.post(path, json={"model": self.engine.model, **body})
        except httpx2.ReadTimeout as error:
            raise Choked(self.route.no_answer(error)) from None
        except NO_ANSWER as error:
            if is_untrusted(error):
                raise ReviewMemoryError(f"{self.route.no_answer(error)}, then run the command again.") from None
            raise Busy(self.route.no_answer(error)) from None

    def failure(self, response: httpx2.Response) -> Exception:
        called = f"{self.engine.name}{self.route.through}"
        if response.status_code == PROXY_WANTS_PASSWORD:
            return ReviewMemoryError(f"{called} got HTTP 407. {self.route.proxy_advice}.")
        cause = str(_body(response).get("error") or response.text)
        if self.key:
            cause = cause.replace(self.key, "[key]")
        if re.search(r"system memory|out of memory", cause):
            return ReviewMemoryError(
                f"{called} does not fit in memory. Lower OLLAMA_CONTEXT_LENGTH, or take a smaller model."
            )
        return http_failure(called, response.status_code, cause, "Check OLLAMA_API_KEY.")


@dataclass
class _Ollama:
    server: _Server
    limits: Limits
    extras: Json

    async def ask(self, instructions: str, question: str, most_tokens: int) -> Reply:
        request = {
            "messages": [{"role": "system", "content": instructions}, {"role": "user", "content": question}],
            "options": {"num_ctx": self.limits.window, "num_predict": most_tokens},
            "stream": False,
            "truncate": False,
            "shift": False,
        }
        extras = self.extras
        response = await self.server.post("/api/chat", request | extras)
        if response.is_error and "format" in extras and _ABOUT_THE_FORMAT.search(response.text):
            self.extras = {name: value for name, value in extras.items() if name != "format"}
            response = await self.server.post("/api/chat", request | self.extras)
        if not response.is_success:
            raise self.server.failure(response)
        body = _body(response)
        try:
            usage = Usage(input_tokens=body.get("prompt_eval_count", 0), output_tokens=body.get("eval_count", 0))
            return Reply(str(body["message"]["content"]), usage, cut_short=body.get("done_reason") == "length")
        except (KeyError, TypeError, ValueError):
            raise Busy(FOREIGN_REPLY) from None


def _configure(server: _Server, described: Json, form: Form | None) -> _Ollama:
    facts = described.get("model_info") or {}
    family = facts.get("general.architecture")
    in_modelfile = re.search(r"^num_ctx\s+(\d+)", described.get("parameters") or "", re.MULTILINE)
    window = server.engine.window or (int(in_modelfile[1]) if in_modelfile else _WINDOW_TOKENS)
    window = min(window, facts.get(f"{family}.context_length") or window)
    reasons = "thinking" in (described.get("capabilities") or ())
    extras: dict[str, Any] = {}
    if form:
        extras["format"] = enforceable_schema(form)
    if reasons and form and form.low_effort:
        extras["think"] = "low" if family == "gptoss" else False  # It has levels; the others are on or off.
    return _Ollama(server, Limits(window=window, reasons=reasons and extras.get("think") is not False), extras)


def _body(response: httpx2.Response) -> Json:
    try:
        body = response.json()
    except ValueError:
        return {}
    return body if isinstance(body, dict) else {}

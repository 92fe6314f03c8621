"""Anthropic, OpenAI and OpenAI-compatible servers. Only this file imports pydantic-ai, which is slow to load."""

import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from json import JSONDecodeError

from pydantic_ai import exceptions
from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelRequest, ModelResponse
from pydantic_ai.models import Model as Client
from pydantic_ai.settings import ModelSettings

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.network import NO_ANSWER, PROXY_WANTS_PASSWORD, Route, is_untrusted
from review_memory.engines.choice import Engine
from review_memory.engines.model import CALL_SECONDS, Busy, Choked, Model, Rejected, Reply, TooLarge, http_failure
from review_memory.engines.results import Usage

_URLS = {
    "anthropic": "https://api.anthropic.com",
    "openai": "https://api.openai.com/v1",
    "ollama": "http://localhost:11434/v1",
}
_LIMIT_FIELD = re.compile(r"max_(?:completion_)?tokens")
_ABOUT_ITS_VALUE = re.compile(r"too (?:large|long|high)|context|exceed|at (?:most|least)| than |range", re.I)
_FOREIGN = "its reply is not in this API's format, so check the base URL"
_NO_KEY = "no-key"  # The SDKs insist on one, and a local server ignores it.
# The library strips thinking tags, even one that never closes, and the draft behind it would pass for the answer.
# With tags that no model writes, the reply stays whole for `read_answers`.
_UNUSED_THINKING_TAGS = ("<review-memory:unused>", "</review-memory:unused>")


@asynccontextmanager
async def connect_api(engine: Engine) -> AsyncIterator[Model]:
    """The SDKs' own retries are off: the packet loop retries, and counts every call."""
    provider, _, model = engine.name.partition(":")
    key = _key(provider, engine)
    url = engine.base_url or _URLS[provider]
    route = Route.to(url)
    connect = _anthropic_clients if provider == "anthropic" else _openai_clients
    async with connect(model, key, url, route) as clients:
        yield _Api(clients, engine.name, key, route)


@asynccontextmanager
async def _anthropic_clients(model: str, key: str, url: str, route: Route) -> AsyncIterator[list[Client]]:
    import anthropic
    from pydantic_ai.models.anthropic import AnthropicModel, AnthropicModelSettings
    from pydantic_ai.providers.anthropic import AnthropicProvider

    http = anthropic.DefaultAsyncHttpxClient(**route.client_options())
    async with anthropic.AsyncAnthropic(api_key=key, base_url=url, max_retries=0, http_client=http) as sdk:
        caching = AnthropicModelSettings(anthropic_cache_instructions=True)
        yield [AnthropicModel(model, provider=AnthropicProvider(anthropic_client=sdk), settings=caching)]


@asynccontextmanager
async def _openai_clients(model: str, key: str, url: str, route: Route) -> AsyncIterator[list[Client]]:
    import openai
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai import OpenAIProvider

    http = openai.DefaultAsyncHttpxClient(**route.client_options())
    async with openai.AsyncOpenAI(api_key=key, base_url=url, max_retries=0, http_client=http) as sdk:
        # Compatible servers may ignore the newer name of the output limit, which would lift the token cap.
        official = sdk.base_url.host.endswith((".openai.com", ".azure.com"))
        clients: list[Client] = []
        for newer_name in (official, not official):
            profile = OpenAIModelProfile(
                openai_chat_supports_max_completion_tokens=newer_name, thinking_tags=_UNUSED_THINKING_TAGS
            )
            clients.append(OpenAIChatModel(model, provider=OpenAIProvider(openai_client=sdk), profile=profile))
        yield clients


def _key(provider: str, engine: Engine) -> str:
    variable = f"{provider.upper()}_API_KEY"
    key = os.environ.get(variable, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise ReviewMemoryError(f"{variable} holds characters that no key has. Set it again.")
    if key or engine.base_url or provider == "ollama":
        return key or _NO_KEY
    raise ReviewMemoryError(f"{engine.name} needs a key. Set {variable}, or use --engine opencode or offline.")


@dataclass
class _Api:
    clients: list[Client]  # One for each name that the output limit may have, the likelier first.
    name: str
    key: str
    route: Route

    async def ask(self, instructions: str, question: str, most_tokens: int) -> Reply:
        request = ModelRequest.user_text_prompt(question, instructions=instructions)
        settings = ModelSettings(max_tokens=most_tokens, timeout=CALL_SECONDS)
        try:
            response = await self._send(request, settings)
        except NO_ANSWER as error:
            raise self._no_answer(error) from None
        except (exceptions.ModelInvalidResponseError, TypeError, AttributeError):  # The SDKs trust any JSON's shape.
            raise Busy(_FOREIGN) from None
        except (exceptions.AgentRunError, exceptions.UserError) as error:
            raise self._failure(error) from None
        text = response.text or "".join(call.args_as_json_str() for call in response.tool_calls)
        return Reply(text, _usage(response), cut_short=response.finish_reason == "length")

    async def _send(self, request: ModelRequest, settings: ModelSettings) -> ModelResponse:
        """A host's name does not tell which name of the limit a gateway's model takes. Its refusal does, for free."""
        first, *others = self.clients
        try:
            return await model_request(first, [request], model_settings=settings)
        except (exceptions.AgentRunError, exceptions.UserError) as error:
            if not others or not _refuses_limit_field(error):
                raise
        response = await model_request(others[0], [request], model_settings=settings)
        self.clients = [*others, first]
        return response

    def _no_answer(self, error: Exception) -> Exception:
        if is_untrusted(error):
            return ReviewMemoryError(f"{self.route.no_answer(error)}, then run the command again.")
        if isinstance(error, exceptions.ModelTimeoutError) and error.phase == "read":
            return Choked(self.route.no_answer(error))
        return Busy(self.route.no_answer(error))

    def _failure(self, error: Exception) -> Exception:
        cause = _cause(error)
        if len(self.key) > 4:
            cause = cause.replace(self.key, "[key]")
        match error:
            case exceptions.ModelQuotaExceededError():
                return ReviewMemoryError(f"{self.name} is out of credit: {cause} Finished work is saved.")
            case exceptions.ModelContextWindowExceededError():
                return TooLarge(cause)
            case exceptions.ModelHTTPError() if error.status_code == PROXY_WANTS_PASSWORD:
                return ReviewMemoryError(f"{self.name} got HTTP 407{self.route.through}. {self.route.proxy_advice}.")
            case exceptions.ModelHTTPError():
                variable = f"{self.name.partition(':')[0].upper()}_API_KEY"
                called = f"{self.name}{self.route.through}"
                return http_failure(called, error.status_code, cause, f"Check {variable}.", error.retry_after)
            case exceptions.ModelConnectionError():
                return self._no_answer(error)
            case exceptions.UserError():
                return ReviewMemoryError(f"{self.name} cannot be used: {cause}")
        return Busy(_FOREIGN) if isinstance(error.__cause__, JSONDecodeError) else Rejected(cause)


def _refuses_limit_field(error: Exception) -> bool:
    """The field itself, that is, and not its value."""
    said = str(getattr(error, "body", ""))
    refused = getattr(error, "status_code", None) in (400, 422)
    return refused and bool(_LIMIT_FIELD.search(said)) and not _ABOUT_ITS_VALUE.search(said)


def _cause(error: Exception) -> str:
    """Servers send `{error: {message}}`, `{error}`, `{message}` or plain text."""
    message = getattr(error, "body", None)
    if isinstance(message, dict):
        message = message.get("error", message)
    if isinstance(message, dict):
        message = message.get("message")
    return str(message or getattr(error, "message", error))


def _usage(response: ModelResponse) -> Usage:
    usage = response.usage
    return Usage(
        input_tokens=max(0, usage.input_tokens - usage.cache_read_tokens),
        cached_tokens=usage.cache_read_tokens,
        output_tokens=max(0, usage.output_tokens - usage.output_reasoning_tokens),
        reasoning_tokens=usage.output_reasoning_tokens,
    )

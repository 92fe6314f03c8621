"""Anthropic, OpenAI and OpenAI-compatible servers. Only this file imports pydantic-ai, which is slow to load."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from json import JSONDecodeError
from urllib.parse import urlsplit

from pydantic_ai import exceptions
from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelRequest, ModelResponse
from pydantic_ai.models import Model as Client
from pydantic_ai.settings import ModelSettings

from review_memory.domain.errors import ReviewMemoryError
from review_memory.engines.choice import Engine
from review_memory.engines.model import CALL_SECONDS, Busy, Choked, Model, Rejected, Reply, TooLarge, http_failure
from review_memory.engines.results import Usage

_OLLAMA_URL = "http://localhost:11434/v1"
_FOREIGN = "its reply is not in this API's format, so check the base URL"
_NO_KEY = "no-key"  # The SDKs insist on one, and a local server ignores it.


@asynccontextmanager
async def connect_api(engine: Engine) -> AsyncIterator[Model]:
    """The SDKs' own retries are off: the packet loop retries, and counts every call."""
    provider, _, name = engine.name.partition(":")
    key = _key(provider, engine)
    if provider == "anthropic":
        from anthropic import AsyncAnthropic
        from pydantic_ai.models.anthropic import AnthropicModel, AnthropicModelSettings
        from pydantic_ai.providers.anthropic import AnthropicProvider

        async with AsyncAnthropic(api_key=key, base_url=engine.base_url, max_retries=0) as anthropic:
            caching = AnthropicModelSettings(anthropic_cache_instructions=True)
            claude = AnthropicModel(name, provider=AnthropicProvider(anthropic_client=anthropic), settings=caching)
            yield _Api(claude, engine.name, key)
    else:
        from openai import AsyncOpenAI
        from pydantic_ai.models.openai import OpenAIChatModel
        from pydantic_ai.profiles.openai import OpenAIModelProfile
        from pydantic_ai.providers.openai import OpenAIProvider

        url = engine.base_url or (_OLLAMA_URL if provider == "ollama" else None)
        async with AsyncOpenAI(api_key=key, base_url=url, max_retries=0) as openai:
            # Compatible servers may ignore the newer name of the output limit, which would lift the token cap.
            official = openai.base_url.host.endswith((".openai.com", ".azure.com"))
            profile = None if official else OpenAIModelProfile(openai_chat_supports_max_completion_tokens=False)
            chat = OpenAIChatModel(name, provider=OpenAIProvider(openai_client=openai), profile=profile)
            yield _Api(chat, engine.name, key)


def _key(provider: str, engine: Engine) -> str:
    variable = f"{provider.upper()}_API_KEY"
    key = os.environ.get(variable, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise ReviewMemoryError(f"{variable} holds characters that no key has. Set it again.")
    if key or engine.base_url or provider == "ollama":
        return key or _NO_KEY
    raise ReviewMemoryError(f"{engine.name} needs a key. Set {variable}, or use --engine opencode or offline.")


@dataclass(frozen=True)
class _Api:
    client: Client
    name: str
    key: str

    async def ask(self, instructions: str, question: str, most_tokens: int) -> Reply:
        request = ModelRequest.user_text_prompt(question, instructions=instructions)
        settings = ModelSettings(max_tokens=most_tokens, timeout=CALL_SECONDS)
        try:
            response = await model_request(self.client, [request], model_settings=settings)
        except (exceptions.ModelInvalidResponseError, TypeError, AttributeError):  # The SDKs trust any JSON's shape.
            raise Busy(_FOREIGN) from None
        except (exceptions.AgentRunError, exceptions.UserError) as error:
            raise self._failure(error) from None
        text = response.text or "".join(call.args_as_json_str() for call in response.tool_calls)
        return Reply(text, _usage(response), cut_short=response.finish_reason == "length")

    def _failure(self, error: Exception) -> Exception:
        cause = _cause(error).replace(self.key, "[key]") if len(self.key) > 4 else _cause(error)
        match error:
            case exceptions.ModelQuotaExceededError():
                return ReviewMemoryError(f"{self.name} is out of credit: {cause} Finished work is saved.")
            case exceptions.ModelContextWindowExceededError():
                return TooLarge(cause)
            case exceptions.ModelHTTPError():
                variable = f"{self.name.partition(':')[0].upper()}_API_KEY"
                return http_failure(self.name, error.status_code, cause, f"Check {variable}.", error.retry_after)
            case exceptions.ModelConnectionError():
                host = urlsplit(self.client.base_url or "").netloc.rpartition("@")[2]
                slow = isinstance(error, exceptions.ModelTimeoutError) and error.phase == "read"
                return (Choked if slow else Busy)(f"no answer from {host} ({cause})")
            case exceptions.UserError():
                return ReviewMemoryError(f"{self.name} cannot be used: {cause}")
        return Busy(_FOREIGN) if isinstance(error.__cause__, JSONDecodeError) else Rejected(cause)


def _cause(error: Exception) -> str:
    body = getattr(error, "body", None)
    inner = body.get("error", body) if isinstance(body, dict) else body
    message = inner.get("message") if isinstance(inner, dict) else inner
    return str(message or getattr(error, "message", error))


def _usage(response: ModelResponse) -> Usage:
    usage = response.usage
    return Usage(
        input_tokens=max(0, usage.input_tokens - usage.cache_read_tokens),
        cached_tokens=usage.cache_read_tokens,
        output_tokens=max(0, usage.output_tokens - usage.output_reasoning_tokens),
        reasoning_tokens=usage.output_reasoning_tokens,
    )

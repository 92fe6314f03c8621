"""Opening pydantic-ai's client for a provider. The SDKs' own retries are off: the packet loop retries, and counts."""

import inspect
import re
import shlex
import sys
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from importlib.util import find_spec
from typing import Any

from pydantic_ai.models import Model as Client
from pydantic_ai.models import infer_model
from pydantic_ai.profiles import ModelProfile, merge_profile
from pydantic_ai.providers import Provider, infer_provider, infer_provider_class

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.network import Route
from review_memory.core.text import one_line, shorten
from review_memory.engines.choice import OLLAMA_URL, Engine, api_key

_URLS = {"anthropic": "https://api.anthropic.com", "openai": "https://api.openai.com/v1", "ollama": f"{OLLAMA_URL}/v1"}
_NO_KEY = "no-key"  # The SDKs insist on one, and a local server ignores it.
# The library strips thinking tags, even one that never closes, and the draft behind it would pass for the answer.
# With tags that no model writes, the reply stays whole for `read_answers`.
_UNUSED_THINKING_TAGS = ("<review-memory:unused>", "</review-memory:unused>")

# One client for each name that the output limit may have, the likelier first, and the way to their server.
Opened = tuple[list[Client], Route]


def open_clients(engine: Engine) -> AbstractAsyncContextManager[Opened]:
    if engine.provider not in _URLS:
        return _inferred(engine)
    key = api_key(engine)
    if not (key or engine.base_url or engine.provider == "ollama"):
        raise ReviewMemoryError(
            f"{engine.name} needs a key. Set {engine.key_variable}, or use --engine claude, codex, opencode or offline."
        )
    connect = _anthropic if engine.provider == "anthropic" else _openai
    return connect(engine.model, key or _NO_KEY, engine.base_url or _URLS[engine.provider])


@asynccontextmanager
async def _anthropic(model: str, key: str, url: str) -> AsyncIterator[Opened]:
    import anthropic
    from pydantic_ai.models.anthropic import AnthropicModel, AnthropicModelSettings
    from pydantic_ai.providers.anthropic import AnthropicProvider

    route = Route.to(url)
    http = anthropic.DefaultAsyncHttpxClient(**route.client_options())
    async with anthropic.AsyncAnthropic(api_key=key, base_url=url, max_retries=0, http_client=http) as sdk:
        caching = AnthropicModelSettings(anthropic_cache_instructions=True)
        yield [AnthropicModel(model, provider=AnthropicProvider(anthropic_client=sdk), settings=caching)], route


@asynccontextmanager
async def _openai(model: str, key: str, url: str) -> AsyncIterator[Opened]:
    import openai
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai import OpenAIProvider

    route = Route.to(url)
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
        yield clients, route


@asynccontextmanager
async def _inferred(engine: Engine) -> AsyncIterator[Opened]:
    """Any other provider, with the keys and settings that pydantic-ai reads for it."""
    try:
        provider = _provider(engine)
        usual = infer_model(f"{engine.provider}:{engine.model}", lambda _: provider)
        profile = merge_profile(usual.profile, ModelProfile(thinking_tags=_UNUSED_THINKING_TAGS))
        kind: Any = type(usual)
        client: Client = kind(engine.model, provider=provider, profile=profile)
    except ImportError as error:
        raise ReviewMemoryError(f"{engine.name} needs another package. {_how_to_install(error)}") from None
    except ReviewMemoryError:
        raise
    except Exception as error:  # noqa: BLE001 - each cloud's SDK has errors of its own for a missing sign-in
        cause = re.split(r" or pass |\n", str(error))[0]  # The rest is advice for programmers.
        raise ReviewMemoryError(f"{engine.name} is not set up: {shorten(one_line(cause), 300).rstrip('.')}.") from None
    if hasattr(provider.client, "max_retries"):
        provider.client.max_retries = 0
    async with client:
        yield [client], Route.to(provider.base_url)


def _provider(engine: Engine) -> Provider[Any]:
    if not engine.base_url:
        return infer_provider(engine.provider)
    kind: Any = infer_provider_class(engine.provider)
    for name in ("base_url", "azure_endpoint", "api_base"):
        if name in inspect.signature(kind).parameters:
            provider: Provider[Any] = kind(**{name: engine.base_url})
            return provider
    raise ReviewMemoryError(f"{engine.provider} takes no base URL. Remove it, or use openai:MODEL with that address.")


def _how_to_install(error: ImportError) -> str:
    extra = re.search(r"pydantic-ai-slim\[[\w,-]+\]", str(error))
    if not extra:
        return one_line(str(error))
    python = shlex.quote(sys.executable)
    if find_spec("pip"):
        return f'Run: {python} -m pip install "{extra[0]}"'
    return f'Run: uv pip install --python {python} "{extra[0]}"'

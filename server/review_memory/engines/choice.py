"""Who judges. A flag, the environment or the person's own config decides, never the repository."""

import os
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import Field

from review_memory.core.config import Section, parse_settings
from review_memory.core.errors import UsageError
from review_memory.core.records.labeling import OFFLINE_ENGINE
from review_memory.core.records.record import Frozen
from review_memory.engines.stage import AGENT_ENGINE

OPENCODE_ENGINE = "opencode"
ENGINE_VARIABLE = "REVIEW_MEMORY_ENGINE"
PROVIDERS = ("anthropic", "openai", "ollama")


class Engine(Frozen):
    name: str
    base_url: str | None = None
    concurrency: int = 8


class _UserConfig(Section):
    engine: str | None = None
    base_url: str | None = None
    concurrency: int | None = Field(default=None, ge=1, le=64)


def user_config_path() -> Path:
    chosen = os.environ.get("XDG_CONFIG_HOME")
    if not chosen and os.name == "nt":
        chosen = os.environ.get("APPDATA")
    folder = Path(chosen or "")
    if not folder.is_absolute():  # A relative folder would be looked up inside the repository.
        folder = Path.home() / ".config"
    return folder / "review-memory" / "config.toml"


def configured_engine(name: str | None = None, concurrency: int | None = None) -> Engine | None:
    """The engine that `name`, the environment or the user config asks for, in that order."""
    config = _load_user_config()
    name = name or os.environ.get(ENGINE_VARIABLE) or config.engine
    if not name:
        return None
    provider, _, model = name.partition(":")
    if name not in (AGENT_ENGINE, OFFLINE_ENGINE, OPENCODE_ENGINE) and not (provider in PROVIDERS and model):
        raise UsageError(
            f"There is no engine {name!r}. Use agent, offline, opencode, anthropic:MODEL, openai:MODEL or "
            "ollama:MODEL. For another OpenAI-compatible server, use openai:MODEL and set OPENAI_BASE_URL."
        )
    usual = 2 if provider in (OPENCODE_ENGINE, "ollama") else 8  # These work on this machine.
    concurrency = concurrency or config.concurrency or usual
    return Engine(name=name, base_url=_base_url(provider, config), concurrency=concurrency)


def _base_url(provider: str, config: _UserConfig) -> str | None:
    if provider not in PROVIDERS:
        return None
    url = os.environ.get(f"{provider.upper()}_BASE_URL") or None
    # The configured address belongs to the configured provider: another provider's key must not be sent there.
    configured_provider = (config.engine or "").partition(":")[0]
    if not url and configured_provider == provider:
        url = config.base_url
    if url and not _is_address(url):
        raise UsageError(f"The base URL for {provider} must look like http://localhost:8000/v1 or https://HOST/v1.")
    return url


def _is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _load_user_config() -> _UserConfig:
    path = user_config_path()
    try:
        return parse_settings(_UserConfig, path.read_bytes(), path)
    except FileNotFoundError:
        return _UserConfig()

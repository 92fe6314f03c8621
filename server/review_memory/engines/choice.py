"""Who judges. A flag, the environment or the person's own config decides, never the repository."""

import codecs
import os
import re
import warnings
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import Field

from review_memory.core.config import Section, parse_settings
from review_memory.core.errors import ReviewMemoryError, UsageError
from review_memory.core.programs import find_program
from review_memory.core.records.labeling import OFFLINE_ENGINE
from review_memory.core.records.record import Frozen
from review_memory.core.store.files import write_atomically
from review_memory.engines.stage import AGENT_ENGINE

OPENCODE_ENGINE = "opencode"
CLIENTS = {"claude": "Claude Code", "codex": "Codex", OPENCODE_ENGINE: "OpenCode"}  # Each is named as its command is.
ENGINE_VARIABLE = "REVIEW_MEMORY_ENGINE"
OLLAMA_URL = "http://localhost:11434"

_OLLAMA_PORT = 11434
_SMALLEST_WINDOW = 2048
_OWN_PROVIDERS = ("anthropic", "openai", "ollama")  # Known without loading pydantic-ai.
_ALIASES = {"gemini": "google"}
_KEY_VARIABLES = {"azure": "AZURE_OPENAI_API_KEY", "bedrock": "AWS_BEARER_TOKEN_BEDROCK"}


class Engine(Frozen):
    name: str
    base_url: str | None = None
    concurrency: int = 8
    window: int | None = None

    @property
    def provider(self) -> str:
        written = self.name.partition(":")[0]
        return _ALIASES.get(written, written)

    @property
    def model(self) -> str:
        return self.name.partition(":")[2]

    @property
    def takes_api(self) -> bool:
        return bool(self.model) and self.provider not in CLIENTS

    @property
    def key_variable(self) -> str:
        return _KEY_VARIABLES.get(self.provider) or _variable(self.provider, "API_KEY")


class _UserConfig(Section):
    engine: str | None = None
    base_url: str | None = None
    concurrency: int | None = Field(default=None, ge=1, le=64)
    window: int | None = Field(default=None, ge=_SMALLEST_WINDOW)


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
    engine = Engine(name=name)
    if not _exists(engine):
        raise UsageError(
            f"There is no engine {name!r}. Use {', '.join(CLIENTS)}, agent, offline, or a provider with its model: "
            "anthropic:MODEL, openai:MODEL, ollama:MODEL, google:MODEL, openrouter:MODEL or another that pydantic-ai "
            "knows. For an OpenAI-compatible server, use openai:MODEL and set OPENAI_BASE_URL."
        )
    usual = 2 if engine.provider in (*CLIENTS, "ollama") else 8  # These work on this machine.
    concurrency = concurrency or config.concurrency or usual
    if not engine.takes_api:
        return Engine(name=name, concurrency=concurrency)
    # The address and the window belong to the configured provider: another provider's key must not be sent there.
    if Engine(name=config.engine or "").provider != engine.provider:
        config = _UserConfig()
    base_url, window = _base_url(engine.provider, config), _window(engine.provider, config)
    return Engine(name=name, base_url=base_url, concurrency=concurrency, window=window)


def installed_clients() -> list[str]:
    return [name for name in CLIENTS if find_program(name)]


def remember_engine(name: str) -> None:
    """Add it to a user config that names none, leaving the person's other lines as they are."""
    path = user_config_path().resolve()
    try:
        before = path.read_bytes().removeprefix(codecs.BOM_UTF8) if path.exists() else b""
        ending = "\r\n" if b"\r\n" in before else "\n"
        others = re.sub(rb"(?m)^[ \t]*engine[ \t]*=.*\n?", b"", before)  # An empty name counts as none.
        write_atomically(path, f'engine = "{name}"{ending}'.encode() + others)
    except OSError as error:
        raise ReviewMemoryError(
            f"{path} cannot be written ({error.strerror}). Set {ENGINE_VARIABLE} instead."
        ) from None


def api_key(engine: Engine) -> str:
    key = os.environ.get(engine.key_variable, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise ReviewMemoryError(f"{engine.key_variable} holds characters that no key has. Set it again.")
    return key


def _exists(engine: Engine) -> bool:
    if not engine.takes_api:
        return engine.provider in CLIENTS or engine.name in (AGENT_ENGINE, OFFLINE_ENGINE)
    if engine.provider in _OWN_PROVIDERS:
        return True
    from pydantic_ai.exceptions import UserError
    from pydantic_ai.providers import infer_provider_class

    try:
        with warnings.catch_warnings(action="ignore"):
            infer_provider_class(engine.provider)
    except (ValueError, UserError):
        return False
    except ImportError:
        return True  # Connecting says what to install, and an estimate needs nothing.
    return True


def _variable(provider: str, ending: str) -> str:
    return re.sub(r"\W", "_", f"{provider.upper()}_{ending}")


def _base_url(provider: str, config: _UserConfig) -> str | None:
    url = os.environ.get(_variable(provider, "BASE_URL")) or config.base_url
    if not url and provider == "ollama":
        return _ollama_host()
    if url and not _is_address(url):
        raise UsageError(f"The base URL for {provider} must look like http://localhost:8000/v1 or https://HOST/v1.")
    return url


def _ollama_host() -> str | None:
    """OLLAMA_HOST as Ollama reads it: the scheme, the host and the port may each be left out."""
    written = os.environ.get("OLLAMA_HOST", "").strip().strip("\"'")
    if not written:
        return None
    url = written
    if "://" not in written:
        host, slash, path = written.partition("/")
        if host.count(":") > 1 and not host.startswith("["):
            host = f"[{host}]"
        if not re.search(r":[^\]]*$", host):
            host += f":{_OLLAMA_PORT}"
        url = f"http://{host}{slash}{path}"
    # These tell a server to listen everywhere, and Windows cannot connect to them.
    url = re.sub(r"://(?:0\.0\.0\.0|\[::\]|)(?=:\d)", "://localhost", url)
    if not _is_address(url):
        raise UsageError("OLLAMA_HOST must look like HOST, HOST:11434 or https://HOST.")
    return f"{url.rstrip('/').removesuffix('/v1')}/v1"


def _window(provider: str, config: _UserConfig) -> int | None:
    written = os.environ.get("OLLAMA_CONTEXT_LENGTH", "").strip()
    if provider != "ollama" or written in ("", "0"):
        return config.window
    if not written.isdecimal() or int(written) < _SMALLEST_WINDOW:
        raise UsageError(f"OLLAMA_CONTEXT_LENGTH must be a number of tokens, at least {_SMALLEST_WINDOW}.")
    return int(written)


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

"""Asking a model's API through pydantic-ai, which is slow to load, and learning from refusals what it takes."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from json import JSONDecodeError

from pydantic_ai import exceptions
from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelRequest, ModelResponse
from pydantic_ai.models import Model as Client
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.settings import ModelSettings

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.network import NO_ANSWER, PROXY_WANTS_PASSWORD, Route, is_untrusted
from review_memory.core.text import one_line, shorten
from review_memory.engines.choice import Engine, api_key
from review_memory.engines.model import (
    CALL_SECONDS,
    FOREIGN_REPLY,
    Busy,
    Choked,
    Limits,
    Model,
    Rejected,
    Reply,
    TooLarge,
    http_failure,
)
from review_memory.engines.prices import list_price
from review_memory.engines.providers import open_clients
from review_memory.engines.results import Usage
from review_memory.engines.stage import Form, Json
from review_memory.engines.structured import enforceable_schema

_LIMIT_FIELD = re.compile(r"max_(?:completion_)?tokens")
_ABOUT_ITS_VALUE = re.compile(r"too (?:large|long|high)|context|exceed|at (?:most|least)| than |range", re.I)
_EFFORT_FIELD = re.compile(r"effort|thinking|reasoning", re.I)
_SCHEMA_FIELD = re.compile(r"response.?format|output_(?:config|format)|schema|grammar|structured|json mode", re.I)


@asynccontextmanager
async def connect_api(engine: Engine, form: Form | None = None) -> AsyncIterator[Model]:
    """`form` says what shape the answers have, and how much thought they need."""
    async with open_clients(engine) as (clients, route):
        profile = clients[0].profile
        # Asking for low effort would switch reasoning on in a model that otherwise does without.
        reasons = bool(profile.get("thinking_enabled_by_default") or profile.get("thinking_always_enabled"))
        dialect = _Dialect(tuple(clients), low_effort=reasons and form is not None and form.low_effort)
        if form and profile.get("supports_json_schema_output"):
            dialect = replace(dialect, schema=enforceable_schema(form))
        yield _Api(engine, route, dialect, Limits(window=engine.window, reasons=reasons))


@dataclass(frozen=True)
class _Dialect:
    """What a request holds besides the prompt. A host's name does not tell what it takes; a refusal does, for free."""

    clients: tuple[Client, ...]  # One for each name of the output limit that has not been refused.
    low_effort: bool = False
    schema: Json | None = None

    async def send(self, request: ModelRequest, most_tokens: int) -> ModelResponse:
        settings = ModelSettings(max_tokens=most_tokens, timeout=CALL_SECONDS)
        if self.low_effort:
            settings["thinking"] = "low"
        parameters = ModelRequestParameters()
        if self.schema:
            answers = OutputObjectDefinition(self.schema, name="answers", strict=True)
            parameters = ModelRequestParameters(output_mode="native", output_object=answers)
        client = self.clients[0]
        return await model_request(client, [request], model_settings=settings, model_request_parameters=parameters)

    def without_refused(self, error: Exception) -> "_Dialect | None":
        """The dialect to try next, if the error names a field rather than faulting the packet."""
        refused = isinstance(error, exceptions.ModelHTTPError) and error.status_code in (400, 422, 500, 501)
        if not refused and not isinstance(error, exceptions.UserError):
            return None
        said = str(getattr(error, "body", None) or getattr(error, "message", ""))
        if len(self.clients) > 1 and _LIMIT_FIELD.search(said) and not _ABOUT_ITS_VALUE.search(said):
            return replace(self, clients=self.clients[1:])
        if self.low_effort and _EFFORT_FIELD.search(said):
            return replace(self, low_effort=False)
        if self.schema and _SCHEMA_FIELD.search(said):
            return replace(self, schema=None)
        return None


@dataclass
class _Api:
    engine: Engine
    route: Route
    dialect: _Dialect
    limits: Limits
    answered: bool = False  # Once it has, a refusal that names nothing is about the packet.

    async def ask(self, instructions: str, question: str, most_tokens: int) -> Reply:
        request = ModelRequest.user_text_prompt(question, instructions=instructions)
        try:
            response = await self._send(request, most_tokens)
        except NO_ANSWER as error:
            raise self._no_answer(error) from None
        except (exceptions.ModelInvalidResponseError, TypeError, AttributeError):  # The SDKs trust any JSON's shape.
            raise Busy(FOREIGN_REPLY) from None
        except (exceptions.AgentRunError, exceptions.UserError) as error:
            raise self._failure(error) from None
        except Exception as error:  # noqa: BLE001 - a cloud's SDK looks for its sign-in only now, with its own errors
            cause = shorten(one_line(self._cause(error)), 200)
            raise ReviewMemoryError(f"{self.engine.name} failed ({cause}). Check its sign-in and settings.") from None
        text = response.text or "".join(call.args_as_json_str() for call in response.tool_calls)
        usage = _usage(response)
        usage += Usage(cost_usd=list_price(self.engine, usage))
        return Reply(text, usage, cut_short=response.finish_reason == "length")

    async def _send(self, request: ModelRequest, most_tokens: int) -> ModelResponse:
        dialect = self.dialect
        while True:
            try:
                response = await dialect.send(request, most_tokens)
            except (exceptions.AgentRunError, exceptions.UserError) as error:
                plainer = dialect.without_refused(error) or self._plainest(dialect, error)
                if plainer is None:
                    raise
                dialect = plainer
            else:
                self.dialect, self.answered = dialect, True
                return response

    def _plainest(self, dialect: _Dialect, error: Exception) -> _Dialect | None:
        """Some gateways refuse a field that they do not know without saying which."""
        if self.answered or not (dialect.schema or dialect.low_effort):
            return None
        if getattr(error, "status_code", None) in (400, 422) and type(self._failure(error)) is Rejected:
            return _Dialect(dialect.clients)
        return None

    def _no_answer(self, error: Exception) -> Exception:
        if is_untrusted(error):
            return ReviewMemoryError(f"{self.route.no_answer(error)}, then run the command again.")
        if isinstance(error, exceptions.ModelTimeoutError) and error.phase == "read":
            return Choked(self.route.no_answer(error))
        return Busy(self.route.no_answer(error))

    def _failure(self, error: Exception) -> Exception:
        name, cause = self.engine.name, self._cause(error)
        match error:
            case exceptions.ModelQuotaExceededError():
                return ReviewMemoryError(f"{name} is out of credit: {cause} Finished work is saved.")
            case exceptions.ModelContextWindowExceededError():
                return TooLarge(cause)
            case exceptions.ModelHTTPError() if error.status_code == PROXY_WANTS_PASSWORD:
                return ReviewMemoryError(f"{name} got HTTP 407{self.route.through}. {self.route.proxy_advice}.")
            case exceptions.ModelHTTPError():
                hint = f"Check {self.engine.key_variable}."
                return http_failure(f"{name}{self.route.through}", error.status_code, cause, hint, error.retry_after)
            case exceptions.ModelConnectionError():
                return self._no_answer(error)
            case exceptions.UserError():
                return ReviewMemoryError(f"{name} cannot be used: {cause}")
        return Busy(FOREIGN_REPLY) if isinstance(error.__cause__, JSONDecodeError) else Rejected(cause)

    def _cause(self, error: Exception) -> str:
        """Servers send `{error: {message}}`, `{error}`, `{message}` or plain text, and some repeat the key."""
        message = getattr(error, "body", None)
        if isinstance(message, dict):
            message = message.get("error", message)
        if isinstance(message, dict):
            message = message.get("message")
        cause = str(message or getattr(error, "message", error))
        key = api_key(self.engine)
        return cause.replace(key, "[key]") if len(key) > 4 else cause


def _usage(response: ModelResponse) -> Usage:
    usage = response.usage
    return Usage(
        input_tokens=max(0, usage.input_tokens - usage.cache_read_tokens),
        cached_tokens=usage.cache_read_tokens,
        output_tokens=max(0, usage.output_tokens - usage.output_reasoning_tokens),
        reasoning_tokens=usage.output_reasoning_tokens,
    )

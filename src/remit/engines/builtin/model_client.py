"""Sends requests to a model through pydantic-ai, and drops one the moment that the attempt must stop."""

import asyncio
import re
from collections.abc import Sequence
from types import TracebackType
from typing import Any, Self

import httpx2
from pydantic_ai.direct import model_request
from pydantic_ai.exceptions import ModelRequestRejectedError
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import ModelRequestParameters, create_async_httpx2_client
from pydantic_ai.tools import ToolDefinition

from remit.engines.builtin.errors import describe_model_error
from remit.engines.builtin.providers import build_model, build_request_settings
from remit.engines.model_errors import describe_connect_timeout, describe_unusable
from remit.engines.waiting import end_if_stopped
from remit.http_client import enable_keepalive, is_sending
from remit.model.request import Endpoint
from remit.model.text.durations import LONGEST
from remit.sandbox.processes.stop_signal import StopReason, StopSignal

_TIMEOUT_MARGIN = 60.0  # the SDK's own timeout must never come before the task's
_REPLY_LIMIT = re.compile(r"max_?(completion|output|new)?_?tokens|in the completion", re.IGNORECASE)


class ModelClient:
    """A blocking client of one model, for one request at a time. Use it as a context manager."""

    def __init__(self, endpoint: Endpoint, tools: Sequence[ToolDefinition], stop_signal: StopSignal) -> None:
        self._endpoint = endpoint
        self._parameters = ModelRequestParameters(function_tools=list(tools))
        self._stop_signal = stop_signal
        self._rejected_limit: int | None = None
        try:
            self._provider_client = ProviderClient()
            self._model = build_model(endpoint, self._provider_client.http)
        except (ValueError, OSError, ImportError) as error:
            raise describe_unusable(endpoint, error) from error

    def __enter__(self) -> Self:
        # Not asyncio.Runner: on closing it waits for threads, and one may be stuck looking up a name.
        self._loop = asyncio.new_event_loop()
        self._loop.run_until_complete(self._model.__aenter__())
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        self._loop.run_until_complete(self._model.__aexit__(None, None, None))
        self._loop.run_until_complete(self._provider_client.http.aclose())
        self._loop.close()

    @property
    def context_window(self) -> int | None:
        """The most tokens that a request and its reply may have, if that is known."""
        return self._endpoint.context_window or self._model.context_window

    def ask(self, messages: Sequence[ModelMessage], reply_tokens: int) -> ModelResponse:
        """Get the model's next reply, limited to `reply_tokens` where the server allows. Raises AttemptEnded."""
        end_if_stopped(self._stop_signal)
        request = self._loop.create_task(self._request_with_reply_limit(messages, reply_tokens))
        self._loop.add_reader(self._stop_signal.fileno(), request.cancel)
        try:
            response = self._loop.run_until_complete(asyncio.wait_for(request, self._stop_signal.remaining()))
        except (Exception, asyncio.CancelledError) as error:
            if self._stop_signal.reason() is StopReason.TIMEOUT and self._provider_client.has_never_connected:
                raise describe_connect_timeout(self._endpoint) from error
            end_if_stopped(self._stop_signal)
            raise describe_model_error(error, self._endpoint) from error
        finally:
            self._loop.remove_reader(self._stop_signal.fileno())
        return response

    async def _request_with_reply_limit(self, messages: Sequence[ModelMessage], reply_tokens: int) -> ModelResponse:
        # Some servers reject a limit above their model's own, which then bounds the reply more tightly than ours.
        if self._rejected_limit is None or reply_tokens < self._rejected_limit // 2:
            try:
                return await self._request(messages, reply_tokens)
            except ModelRequestRejectedError as error:
                if not _REPLY_LIMIT.search(str(error)):
                    raise
                self._rejected_limit = reply_tokens
        return await self._request(messages, None)

    async def _request(self, messages: Sequence[ModelMessage], reply_tokens: int | None) -> ModelResponse:
        remaining = self._stop_signal.remaining()
        timeout = LONGEST.total_seconds() if remaining is None else remaining + _TIMEOUT_MARGIN
        return await model_request(
            self._model,
            messages,
            model_settings=build_request_settings(self._endpoint, timeout=timeout, reply_tokens=reply_tokens),
            model_request_parameters=self._parameters,
            instrument=False,
        )


class ProviderClient:
    """The HTTP client given to a provider's SDK, which notes whether a request ever got as far as the provider."""

    def __init__(self) -> None:
        self.http = create_async_httpx2_client()
        self.http.event_hooks["request"].append(self._on_request)
        self._has_begun = self._has_sent = False

    @property
    def has_never_connected(self) -> bool:
        """Whether a request has been tried, and none has had a connection to go out on."""
        return self._has_begun and not self._has_sent

    async def _on_request(self, request: httpx2.Request) -> None:
        self._has_begun = True
        request.extensions["trace"] = self._trace

    async def _trace(self, event: str, details: dict[str, Any]) -> None:
        if event.endswith("connect_tcp.complete"):
            enable_keepalive(details["return_value"].get_extra_info("socket"))
        self._has_sent |= is_sending(event, details)

"""Sends requests to a task's models through pydantic-ai, and drops one the moment that the attempt must stop."""

import asyncio
import re
import time
from collections.abc import Sequence
from types import TracebackType
from typing import Any, Self

import httpx2
from pydantic_ai.direct import model_request
from pydantic_ai.exceptions import ModelRequestRejectedError
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters, create_async_httpx2_client
from pydantic_ai.native_tools import AbstractNativeTool, WebSearchTool
from pydantic_ai.tools import ToolDefinition

from remit.engines.builtin.errors import describe_model_error
from remit.engines.builtin.providers import build_model, build_request_settings, check_usable
from remit.engines.builtin.response_meter import ResponseMeter
from remit.engines.failover import Failover
from remit.engines.model_errors import (
    CONNECT_SECONDS,
    UNREAD_SECONDS,
    ModelFault,
    ProviderFailure,
    describe_connect_timeout,
    describe_fault,
    describe_unusable,
)
from remit.engines.waiting import end_if_stopped, wait_for_any
from remit.http_client import enable_keepalive, is_sending
from remit.model.request import Endpoint
from remit.model.text.durations import LONGEST
from remit.sandbox.processes.stop_signal import StopReason, StopSignal

_TIMEOUT_MARGIN = 60.0  # the SDK's own timeout must never come before the task's
_REPLY_LIMIT = re.compile(r"max_?(completion|output|new)?_?tokens|in the completion|maximum tokens", re.IGNORECASE)


class ModelClient:
    """A blocking client of a model and its fallbacks, for one request at a time. Use it as a context manager."""

    def __init__(
        self,
        failover: Failover,
        meter: ResponseMeter,
        tools: Sequence[ToolDefinition],
        stop_signal: StopSignal,
        *,
        may_search: bool = False,
    ) -> None:
        self._failover = failover
        self._meter = meter
        self._tools = list(tools)
        self._native_tools: list[AbstractNativeTool] = [WebSearchTool()] if may_search else []
        self._stop_signal = stop_signal
        self._models: dict[Endpoint, Model] = {}
        self._rejected_limits: dict[Endpoint, int] = {}
        endpoint = failover.current
        try:
            self._provider_client = ProviderClient()
            for endpoint in failover.endpoints:  # a fallback that cannot work is better found out before an outage
                check_usable(endpoint)
        except (ValueError, OSError, ImportError) as error:
            raise describe_unusable(endpoint, error) from error

    def __enter__(self) -> Self:
        # Not asyncio.Runner: on closing it waits for threads, and one may be stuck looking up a name.
        self._loop = asyncio.new_event_loop()
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        self._loop.run_until_complete(self._provider_client.http.aclose())
        self._loop.close()

    @property
    def context_window(self) -> int | None:
        """The most tokens that a request and its reply may have, if that is known.

        A fallback's counts only if the config gives it, since to look it up would load another SDK.
        """
        first, *fallbacks = self._failover.endpoints
        windows = [first.context_window or self._get_model(first).context_window]
        return min(filter(None, windows + [endpoint.context_window for endpoint in fallbacks]), default=None)

    def ask(self, messages: Sequence[ModelMessage], longest_reply: int | None = None) -> ModelResponse:
        """Get the next reply and count it, waiting out failures or turning to a fallback. Raises AttemptEnded."""
        failed: dict[Endpoint, ProviderFailure] = {}
        while True:
            endpoint, seconds = self._failover.choose(failed)
            if stop := self._meter.budget_error():
                raise stop
            if seconds:
                wait_for_any([], self._stop_signal, seconds)
            reply_tokens = self._meter.affordable_reply(endpoint)
            result = self._try(endpoint, messages, min(reply_tokens, longest_reply or reply_tokens))
            if isinstance(result, ModelResponse):
                self._failover.record_reply(endpoint)
                self._meter.add_response(endpoint, result, messages, self._tools)
                return result
            if result.fault is ModelFault.BROKE_OFF:
                self._meter.add_lost_response(endpoint, messages, self._tools)
            self._failover.record_failure(endpoint, result)
            failed[endpoint] = result

    def _get_model(self, endpoint: Endpoint) -> Model:
        if endpoint not in self._models:
            try:
                self._models[endpoint] = build_model(endpoint, self._provider_client.http)
            except (ValueError, OSError, ImportError) as error:
                raise describe_unusable(endpoint, error) from error
        return self._models[endpoint]

    def _try(
        self, endpoint: Endpoint, messages: Sequence[ModelMessage], reply_tokens: int
    ) -> ModelResponse | ProviderFailure:
        self._get_model(endpoint)
        end_if_stopped(self._stop_signal)
        self._provider_client.reset()
        request = self._loop.create_task(self._request_with_reply_limit(endpoint, messages, reply_tokens))
        self._loop.add_reader(self._stop_signal.fileno(), request.cancel)
        try:
            response = self._loop.run_until_complete(asyncio.wait_for(request, self._stop_signal.remaining()))
        except (Exception, asyncio.CancelledError) as error:
            if self._stop_signal.reason() is StopReason.TIMEOUT and self._provider_client.is_connecting:
                raise describe_connect_timeout(endpoint) from error
            end_if_stopped(self._stop_signal)
            return describe_model_error(error, endpoint, was_unread=self._provider_client.was_dropped_unread)
        finally:
            self._loop.remove_reader(self._stop_signal.fileno())
        if response.finish_reason == "error" and not (response.text or response.tool_calls):
            return describe_fault(ModelFault.BROKE_OFF, endpoint, "", None)
        return response

    async def _request_with_reply_limit(
        self, endpoint: Endpoint, messages: Sequence[ModelMessage], reply_tokens: int
    ) -> ModelResponse:
        # Some servers reject a limit above their model's own, which then bounds the reply more tightly than ours.
        if endpoint not in self._rejected_limits or reply_tokens < self._rejected_limits[endpoint] // 2:
            try:
                return await self._request(endpoint, messages, reply_tokens)
            except ModelRequestRejectedError as error:
                if not _REPLY_LIMIT.search(str(error)):
                    raise
                self._rejected_limits[endpoint] = reply_tokens
        return await self._request(endpoint, messages, None)

    async def _request(
        self, endpoint: Endpoint, messages: Sequence[ModelMessage], reply_tokens: int | None
    ) -> ModelResponse:
        remaining = self._stop_signal.remaining()
        timeout = LONGEST.total_seconds() if remaining is None else remaining + _TIMEOUT_MARGIN
        return await model_request(
            self._models[endpoint],
            messages,
            model_settings=build_request_settings(endpoint, timeout=timeout, reply_tokens=reply_tokens),
            model_request_parameters=ModelRequestParameters(
                function_tools=self._tools, native_tools=self._native_tools
            ),
            instrument=False,
        )


class ProviderClient:
    """The HTTP client given to the providers' SDKs, which notes how far the last request got."""

    def __init__(self) -> None:
        self.http = create_async_httpx2_client()
        self.http.event_hooks["request"].append(self._on_request)
        self.http.event_hooks["response"].append(self._on_response)
        self.reset()

    def reset(self) -> None:
        self._has_begun = self._has_sent = self._has_answer = False
        self._began_at = time.monotonic()

    @property
    def is_connecting(self) -> bool:
        """Whether the request has been tried, and has had no connection to go out on."""
        return self._has_begun and not self._has_sent

    @property
    def was_dropped_unread(self) -> bool:
        """Whether a request that has failed is taken never to have reached a model."""
        is_quick = time.monotonic() - self._began_at < UNREAD_SECONDS
        return self.is_connecting or (is_quick and not self._has_answer)

    async def _on_request(self, request: httpx2.Request) -> None:
        self._has_begun, self._began_at = True, time.monotonic()
        request.extensions["trace"] = self._trace
        request.extensions["timeout"] = request.extensions.get("timeout", {}) | {"connect": CONNECT_SECONDS}

    async def _on_response(self, _: httpx2.Response) -> None:
        self._has_answer = True

    async def _trace(self, event: str, details: dict[str, Any]) -> None:
        if event.endswith("connect_tcp.complete"):
            enable_keepalive(details["return_value"].get_extra_info("socket"))
        self._has_sent |= is_sending(event, details)

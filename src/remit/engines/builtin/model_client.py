"""The line to the model: one request at a time, dropped the moment that the attempt must stop."""

import asyncio
import re
from collections.abc import Sequence
from types import TracebackType
from typing import Self

from pydantic_ai.direct import model_request
from pydantic_ai.exceptions import ModelRequestRejectedError
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from remit.engines.builtin.errors import model_failure
from remit.engines.builtin.http import ProviderClient
from remit.engines.builtin.providers import build_model, request_settings
from remit.engines.model_errors import never_connected, unusable
from remit.engines.waiting import end_if_stopped
from remit.model.request import Endpoint
from remit.model.text.durations import LONGEST
from remit.sandbox.processes.stop_signal import Stop, StopSignal

_TIMEOUT_MARGIN = 60.0  # the SDK's own timeout must never come before the task's
_REPLY_LIMIT = re.compile(r"max_?(completion|output|new)?_?tokens|in the completion", re.IGNORECASE)


class ModelClient:
    def __init__(self, endpoint: Endpoint, tools: Sequence[ToolDefinition], watch: StopSignal) -> None:
        self._endpoint = endpoint
        self._parameters = ModelRequestParameters(function_tools=list(tools))
        self._watch = watch
        self._rejected_limit: int | None = None
        try:
            self._client = ProviderClient()
            self._model = build_model(endpoint, self._client.http)
        except (ValueError, OSError, ImportError) as error:
            raise unusable(endpoint, error) from error

    def __enter__(self) -> Self:
        # Not asyncio.Runner: on closing it waits for threads, and one may be stuck looking up a name.
        self._loop = asyncio.new_event_loop()
        self._loop.run_until_complete(self._model.__aenter__())
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        self._loop.run_until_complete(self._model.__aexit__(None, None, None))
        self._loop.run_until_complete(self._client.http.aclose())
        self._loop.close()

    def ask(self, messages: Sequence[ModelMessage], reply_tokens: int) -> ModelResponse:
        end_if_stopped(self._watch)
        request = self._loop.create_task(self._request_within(messages, reply_tokens))
        self._loop.add_reader(self._watch.fileno(), request.cancel)
        try:
            response = self._loop.run_until_complete(asyncio.wait_for(request, self._watch.remaining()))
        except (Exception, asyncio.CancelledError) as error:
            if self._watch.stop() is Stop.TIMEOUT and self._client.never_connected:
                raise never_connected(self._endpoint) from error
            end_if_stopped(self._watch)
            raise model_failure(error, self._endpoint) from error
        finally:
            self._loop.remove_reader(self._watch.fileno())
        return response

    async def _request_within(self, messages: Sequence[ModelMessage], reply_tokens: int) -> ModelResponse:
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
        remaining = self._watch.remaining()
        timeout = LONGEST.total_seconds() if remaining is None else remaining + _TIMEOUT_MARGIN
        return await model_request(
            self._model,
            messages,
            model_settings=request_settings(self._endpoint, timeout=timeout, reply_tokens=reply_tokens),
            model_request_parameters=self._parameters,
            instrument=False,
        )

"""Requests to the model, within what one turn may use."""

import json
import os
from collections.abc import Sequence

from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.tools import ToolDefinition

from remit import vault
from remit.control.model_tools.table import Tool
from remit.control.session import Session
from remit.engines.builtin.meter import Meter
from remit.engines.builtin.model_client import ModelClient
from remit.model.agents import EXAMPLE_MODEL
from remit.model.definition import Budget
from remit.model.errors import BadInput, Refused
from remit.model.outcome import AttemptEnded, Reason, Usage
from remit.model.request import Endpoint
from remit.model.text.storable import is_storable
from remit.sandbox.processes.stop_signal import StopSignal

REQUESTS = 12
BUDGET = Budget(run=0.50, tokens=200_000)
REPLY_SECONDS = 120
REPLY_TOKENS = 8_000


class ModelFailed(Refused):
    """Its code is `model`, `unavailable`, `timeout` or `budget`, as a run's reason would be."""

    code = "model"


class Allowance:
    """What is left of one turn."""

    def __init__(self, endpoint: Endpoint, tools: Sequence[Tool]) -> None:
        self._endpoint = endpoint
        self._tools = [
            ToolDefinition(
                name=tool.name,
                description=tool.description,
                parameters_json_schema=tool.arguments.described(),
                strict=False,
            )
            for tool in tools
        ]
        self._meter = Meter(endpoint, BUDGET, Usage())
        self._meter.sending(str(self._tools))
        self._requests = 0

    def sending(self, text: str) -> None:
        """In case the server reports no usage."""
        self._meter.sending(text)

    def ask(self, messages: Sequence[ModelMessage]) -> ModelResponse:
        if excess := self._meter.excess() or (f"made {REQUESTS} requests" if self._requests == REQUESTS else None):
            raise ModelFailed(f"The model was stopped when it had {excess} for one message.", code="budget")
        self._requests += 1
        response = self._request(messages)
        self._meter.count(response)
        if response.finish_reason == "content_filter":
            raise ModelFailed(f"The provider {self._endpoint.provider} withheld the model's reply.")
        # A call that was cut off may still parse, with half of a command.
        if response.finish_reason == "length" and response.tool_calls:
            raise ModelFailed("The model's reply was too long, so nothing in it was done.", code="budget")
        parts = [vars(part) for part in response.parts]
        if not is_storable(json.dumps(parts, ensure_ascii=False, default=str)):
            raise ModelFailed("The model's reply is not valid text.")
        if not (response.tool_calls or (response.text or "").strip()):
            raise ModelFailed("The model's reply was empty.")
        return response

    def _request(self, messages: Sequence[ModelMessage]) -> ModelResponse:
        # A line for each request, so that the time that a person takes to answer does not count.
        never_cancelled = os.pipe()
        try:
            with ModelClient(self._endpoint, self._tools, StopSignal(never_cancelled[0], REPLY_SECONDS)) as line:
                return line.ask(messages, min(REPLY_TOKENS, self._meter.affordable_reply()))
        except AttemptEnded as ended:
            late = f"The provider {self._endpoint.provider} did not answer within {REPLY_SECONDS} s."
            why = late if ended.reason is Reason.TIMEOUT else ended.detail
            raise ModelFailed(why or "The model failed.", code=ended.reason.word) from ended
        finally:
            for end in never_cancelled:
                os.close(end)


def endpoint_for(session: Session, model: str | None) -> Endpoint:
    if not (model := (model or "").strip() or session.config.agent.model):
        raise BadInput(
            f"No model is named. Set `model` under [agent] in config.toml, as in {EXAMPLE_MODEL}.",
            code="no-model",
        )
    endpoint = session.config.endpoint(model)
    with session.store.read() as tx:
        held = tx.secrets.owned_by(session.actor.owner)
    return vault.with_key(session.home, endpoint, held, is_first_owner=session.person.is_first)

"""Sends a chat's requests to the model, within the limits of one turn."""

import json
import time
from collections.abc import Sequence

from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.tools import ToolDefinition

from remit import vault
from remit.control.model_tools.table import Tool
from remit.control.session import Session
from remit.engines.builtin.model_client import ModelClient
from remit.engines.builtin.response_meter import ResponseMeter
from remit.engines.failover import Failover
from remit.model.agents import EXAMPLE_MODEL
from remit.model.definition import Budget
from remit.model.errors import BadInput, Refused
from remit.model.outcome import AttemptEnded, Reason, Usage
from remit.model.request import Endpoint
from remit.model.text.storable import is_storable
from remit.sandbox.processes.stop_signal import StopSignal
from remit.wakeup_pipe import WakeupPipe

MAX_REQUESTS = 12
BUDGET = Budget(run=0.50, tokens=200_000)
REPLY_SECONDS = 120
OUTAGE_SECONDS = 15
"""How long a provider's failures are waited out. A person is waiting too."""
REPLY_TOKENS = 8_000


class ModelFailed(Refused):
    """The model gave no usable reply. As for a run, the code is `model`, `unavailable`, `timeout` or `budget`."""

    code = "model"


class TurnClient:
    """Asks the model for replies during one turn of a chat, and stops at the turn's limits of requests and budget."""

    def __init__(self, endpoints: Sequence[Endpoint], tools: Sequence[Tool]) -> None:
        self._give_up_at = 0.0
        self._failover = Failover(endpoints, lambda: self._give_up_at - time.monotonic(), lambda _: None)
        self._tools = [
            ToolDefinition(
                name=tool.name,
                description=tool.description,
                parameters_json_schema=tool.arguments.input_schema(),
                strict=False,
            )
            for tool in tools
        ]
        self._meter = ResponseMeter(endpoints, BUDGET, Usage())
        self._requests = 0

    def ask(self, messages: Sequence[ModelMessage]) -> ModelResponse:
        """Get the model's next reply, or raise `ModelFailed` if a limit is reached or the reply is unusable."""
        if excess := self._meter.excess() or (
            f"made {MAX_REQUESTS} requests" if self._requests == MAX_REQUESTS else None
        ):
            raise ModelFailed(f"The model was stopped when it had {excess} for one message.", code="budget")
        self._requests += 1
        response = self._request(messages)
        if response.finish_reason == "content_filter":
            raise ModelFailed(f"The provider {self._failover.current.provider} withheld the model's reply.")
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
        # A client for each request, so that the time that a person takes to answer does not count.
        never_cancelled = WakeupPipe()
        stop = StopSignal(never_cancelled.fileno(), REPLY_SECONDS)
        self._give_up_at = time.monotonic() + OUTAGE_SECONDS
        try:
            with ModelClient(self._failover, self._meter, self._tools, stop) as client:
                return client.ask(messages, REPLY_TOKENS)
        except AttemptEnded as ended:
            timed_out = f"The provider {self._failover.current.provider} did not answer within {REPLY_SECONDS} s."
            why = timed_out if ended.reason is Reason.TIMEOUT else ended.detail
            raise ModelFailed(why or "The model failed.", code=ended.reason.word) from ended
        finally:
            never_cancelled.close()


def resolve_endpoints(session: Session, model: str | None) -> list[Endpoint]:
    """Find the address and the key of `model` and its fallbacks, or of the config's model if none is named."""
    if not (model := (model or "").strip() or session.config.agent.model):
        raise BadInput(
            f"No model is named. Set `model` under [agent] in config.toml, as in {EXAMPLE_MODEL}.",
            code="no-model",
        )
    endpoints = session.config.endpoints(model)
    with session.store.read() as tx:
        secrets = tx.secrets.get_for_owner(session.actor.owner)
    is_first = session.person.is_first
    return [vault.add_endpoint_key(session.home, each, secrets, is_first_owner=is_first) for each in endpoints]

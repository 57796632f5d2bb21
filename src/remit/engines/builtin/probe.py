"""Tries a provider's address and key without paying for a reply, where the provider has no list of models."""

import asyncio

from pydantic_ai.messages import ModelRequest
from pydantic_ai.models import ModelRequestParameters, create_async_httpx2_client
from pydantic_ai.settings import ModelSettings

from remit.engines.builtin.errors import describe_model_error
from remit.engines.builtin.providers import build_model
from remit.engines.model_errors import ModelFault, describe_fault, describe_unusable
from remit.model.outcome import AttemptEnded
from remit.model.request import Endpoint


def try_counting_tokens(endpoint: Endpoint, seconds: float) -> AttemptEnded | None:
    """Have the provider count the tokens of a word. Return the error, or None if it did."""
    loop = asyncio.new_event_loop()  # not asyncio.run, which would wait for a thread that is looking up a name
    try:
        return loop.run_until_complete(_count_tokens(endpoint, seconds))
    finally:
        loop.close()


async def _count_tokens(endpoint: Endpoint, seconds: float) -> AttemptEnded | None:
    async with create_async_httpx2_client() as http:
        try:
            model = build_model(endpoint, http)
        except (ValueError, OSError, ImportError) as error:
            return describe_unusable(endpoint, error)
        try:
            async with asyncio.timeout(seconds):
                settings = ModelSettings(max_retries=0) if endpoint.api == "vertex" else None
                await model.count_tokens([ModelRequest.user_text_prompt("Hello")], settings, ModelRequestParameters())
        except TimeoutError:
            return describe_fault(ModelFault.UNREACHABLE, endpoint, "", None)
        except Exception as error:
            return describe_model_error(error, endpoint)
    return None

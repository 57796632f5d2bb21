"""Warns, for review and `remit doctor`, of a model that is retired or will be."""

from datetime import date

from remit.config import Config
from remit.engines.retirement import describe_retirement, describe_retirement_at
from remit.model.engines import find_engine
from remit.model.errors import BadInput


def describe_model_retirement(config: Config, agent: str, model: str, today: date) -> str | None:
    """Say when a model is retired and what replaces it, or return None if no retirement is known.

    `model` is spelt as in a task for that agent.
    """
    if find_engine(agent).remote:  # which writes a model as maker/name
        maker, _, name = model.partition("/")
        return describe_retirement(maker.lower(), name, today)
    try:
        return describe_retirement_at(config.endpoint(model), today)
    except BadInput:  # that has a warning of its own
        return None

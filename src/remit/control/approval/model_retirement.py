"""What review and `doctor` say of a model that is retired, or will be."""

from datetime import date

from remit.config import Config
from remit.engines.retirement import retirement_at, retirement_of
from remit.model.engines import find_engine
from remit.model.errors import BadInput


def retirement(config: Config, agent: str, model: str, today: date) -> str | None:
    """`model` is as a task for that agent writes it."""
    if find_engine(agent).remote:  # which writes a model as maker/name
        maker, _, name = model.partition("/")
        return retirement_of(maker.lower(), name, today)
    try:
        return retirement_at(config.endpoint(model), today)
    except BadInput:  # that has a warning of its own
        return None

"""The model that a person chats with, and the key that pays for it."""

from remit import vault
from remit.control.session import Session
from remit.model.errors import BadInput
from remit.model.example_model import EXAMPLE_MODEL
from remit.model.request import Endpoint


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

"""The model that a person chats with, and the key that pays for it."""

from dataclasses import replace

from remit import vault
from remit.control.session import Session
from remit.model.errors import BadInput
from remit.model.request import Endpoint


def endpoint_for(session: Session, model: str | None) -> Endpoint:
    """The owner's secret comes first. The keys in this process's environment are the first owner's alone."""
    if not (model := (model or "").strip() or session.config.agent.model):
        raise BadInput(
            "No model is named. Set `model` under [agent] in config.toml, as in anthropic:claude-sonnet-4-5.",
            code="no-model",
        )
    endpoint = session.config.endpoint(model)
    with session.store.read() as tx:
        held = tx.secrets.owned_by(session.actor.owner)
    is_at_hand = endpoint.key and session.person.is_first
    if not (name := endpoint.key_secret(held) or (None if is_at_hand else endpoint.key_variable)):
        return endpoint
    key = vault.reveal(session.home, held, [name])[name].strip()
    return replace(endpoint, key_variable=name, key=key, key_is_stored=True)

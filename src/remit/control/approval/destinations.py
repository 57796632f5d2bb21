"""Pins in a grant the addresses of a task's model provider and of GitHub, and describes them in review."""

from collections.abc import Iterator
from dataclasses import replace

from remit.control.approval.offer import Offer
from remit.control.session import Session
from remit.model.access.destinations import Destination, describe_github_addresses
from remit.model.definition import AgentWork, Definition
from remit.model.errors import BadInput
from remit.model.request import Authority


def pin_destinations(session: Session, definition: Definition, authority: Authority) -> Authority:
    """Return the authority with the provider's and GitHub's addresses recorded in it, as the config has them now."""
    if definition.is_on_github:
        authority = replace(authority, github=(session.config.github.url, session.config.github.api_url))
    if not isinstance(work := definition.work, AgentWork) or work.engine.remote:
        return authority
    provider, *fallbacks = (_find_destination(session, model) for model in work.models)
    return replace(authority, provider=provider, fallback_providers=tuple(fallbacks))


def _find_destination(session: Session, model: str) -> Destination:
    try:
        return session.config.endpoint(model).destination
    except BadInput:  # review warns of it. Wherever the provider is put later, nobody has approved that.
        return Destination()


def describe_policies(offer: Offer) -> dict[str, str]:
    """Return review's lines about where the model and its fallbacks are reached, and with which keys, by label."""
    lines = dict(offer.authority.describe_providers())
    return lines | ({"model key": "; ".join(key.source for key in offer.model_keys)} if offer.model_keys else {})


def find_warnings(before: Authority, offer: Offer) -> Iterator[str]:
    """Warn of each address (provider, GitHub, gateway) that differs from the one in the last grant."""
    after = offer.authority
    if before.provider and after.provider and before.provider != after.provider:
        yield f"Its prompts and key now go to {after.provider.in_words}. The last grant had {before.provider.in_words}."
    for provider in dict.fromkeys(after.fallback_providers):
        if before.provider and provider not in (*before.providers, after.provider):
            yield f"Its conversation may now go to {provider.in_words}, a fallback that the last grant did not have."
    if before.github and after.github and before.github != after.github:
        new, old = describe_github_addresses(after.github), describe_github_addresses(before.github)
        yield f"GitHub is now at {new}. The last grant had {old}."
    if before.agent and before.agent.gateway and after.agent and after.agent.gateway and before.agent != after.agent:
        yield f"The gateway has changed. It was {before.agent.gateway}."

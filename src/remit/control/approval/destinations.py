"""Pins where a task's model and GitHub are reached, and puts that in words for review."""

from collections.abc import Iterator
from dataclasses import replace

from remit.control.approval.offer import Offer
from remit.control.session import Session
from remit.model.access.destinations import Destination, github_in_words
from remit.model.definition import AgentWork, Definition
from remit.model.errors import BadInput
from remit.model.request import Authority


def pinned(session: Session, definition: Definition, authority: Authority) -> Authority:
    if definition.is_on_github:
        authority = replace(authority, github=(session.config.github.url, session.config.github.api_url))
    if not isinstance(work := definition.work, AgentWork) or work.engine.remote:
        return authority
    config = session.config
    try:
        return replace(authority, provider=config.endpoint(work.model).destination)
    except BadInput:  # review warns of it. Wherever the provider is put later, nobody has approved that.
        return replace(authority, provider=Destination())


def policies(offer: Offer) -> dict[str, str]:
    provider = offer.authority.provider
    return {"model at": provider.in_words} if provider else {}


def warnings(before: Authority, offer: Offer) -> Iterator[str]:
    """Of each that is not where the last grant had it."""
    now = offer.authority
    if before.provider and now.provider and before.provider != now.provider:
        yield f"Its prompts and key now go to {now.provider.in_words}. The last grant had {before.provider.in_words}."
    if before.github and now.github and before.github != now.github:
        yield f"GitHub is now at {github_in_words(now.github)}. The last grant had {github_in_words(before.github)}."
    if before.agent and before.agent.gateway and now.agent and now.agent.gateway and before.agent != now.agent:
        yield f"The gateway has changed. It was {before.agent.gateway}."

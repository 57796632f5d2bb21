"""Adds to a request what only the worker has: its secrets' values, its model's endpoint, and ways to sign in."""

from collections.abc import Callable
from dataclasses import replace
from itertools import zip_longest

from remit import vault
from remit.config import Config
from remit.config.providers import get_url_variable
from remit.home import Home
from remit.model.access.destinations import Destination, explain_github_move
from remit.model.definition import AgentWork
from remit.model.errors import BadInput, Refused
from remit.model.outcome import AttemptEnded, Reason
from remit.model.request import Endpoint, Request
from remit.model.rules.forks import drop_signed_in_servers
from remit.scheduler.claim import SealedSecrets


def resolve_secrets(request: Request, sealed: SealedSecrets, home: Home, config: Callable[[], Config]) -> Request:
    """Return the request with the secrets that it needs decrypted, and no others.

    Raises AttemptEnded if one is missing, or if the config would send it to an address that the grant did not pin.
    """
    if not request.may_need_secrets:
        return request
    settings = config()
    if moved := explain_github_move(request.authority.github, (settings.github.url, settings.github.api_url)):
        raise AttemptEnded(Reason.TOOL_UNAVAILABLE, moved)
    try:
        secrets = vault.reveal(home, sealed.owner_secrets, request.authority.permissions.secrets)
        setup_secrets = vault.reveal(home, sealed.owner_secrets, request.authority.permissions.setup_secrets)
        credentials = vault.reveal(home, sealed.owner_secrets, request.authority.permissions.credential_names)
        if isinstance(work := request.definition.work, AgentWork):
            request = _add_endpoint_and_servers(request, sealed, work, home, settings)
    except Refused as error:
        raise AttemptEnded(Reason.SECRET_MISSING, error.message) from error
    if request.definition.is_on_github:
        request = _add_github_access(request, sealed, home, settings)
    return replace(request, secrets=secrets, withheld_secrets=setup_secrets, credentials=credentials)


def _add_github_access(request: Request, sealed: SealedSecrets, home: Home, config: Config) -> Request:
    assert request.owner
    access = vault.reveal_github_access(
        home, config.github, request.owner.name, sealed.owner_secrets, sealed.instance_secrets
    )
    return replace(request, github=access)


def _add_endpoint_and_servers(
    request: Request, sealed: SealedSecrets, work: AgentWork, home: Home, config: Config
) -> Request:
    pins = zip_longest(work.models, request.authority.providers)
    endpoint, *fallbacks = (
        vault.add_endpoint_key(home, found, sealed.owner_secrets, is_first_owner=request.is_for_first_owner)
        for found in [_find_endpoint(work, model, pinned, config) for model, pinned in pins]
    )
    return _add_mcp_servers(replace(request, endpoint=endpoint, fallbacks=tuple(fallbacks)), sealed, home, config)


def _find_endpoint(work: AgentWork, model: str, pinned: Destination | None, config: Config) -> Endpoint:
    """Return where one of the task's models is reached, if that is where its grant says."""
    try:
        endpoint = config.endpoint_for(work) if work.engine.remote else config.granted_endpoint(model, pinned)
    except BadInput as error:
        # A provider that was there at the approval has been edited out of the config, and may be put back.
        detail = f"The model {model or work.agent} cannot be used: " + error.message
        raise AttemptEnded(Reason.UNAVAILABLE if pinned and pinned.address else Reason.MODEL, detail) from error
    if pinned and pinned != endpoint.destination:
        raise AttemptEnded(Reason.TOOL_UNAVAILABLE, _explain_moved_provider(pinned, endpoint, config))
    return endpoint


def _explain_moved_provider(pinned: Destination, endpoint: Endpoint, config: Config) -> str:
    name, variable = endpoint.provider, get_url_variable(endpoint)
    source = f", from {variable}" if config.has_url_from_environment(endpoint) else ""
    detail = (
        f"Its grant is for {name} at {pinned.in_words}, but where it ran that is {endpoint.destination.in_words}"
        f"{source}, so nothing was sent."
    )
    if not variable or ((given := config.providers.get(name)) and given.url):
        return f"{detail} See [providers.{name}] in config.toml."
    return (
        f"{detail} A service does not see your shell's {variable}: put `url` under [providers.{name}] in config.toml."
    )


def _add_mcp_servers(request: Request, sealed: SealedSecrets, home: Home, config: Config) -> Request:
    try:
        servers = config.tool_servers(request.authority.permissions.server_tools)
    except BadInput as error:
        raise AttemptEnded(Reason.TOOL_UNAVAILABLE, ("A tool cannot be used: " + error.message)) from error
    if request.fork_commit:
        return drop_signed_in_servers(replace(request, servers=tuple(servers)))
    revealed = (replace(each, secrets=vault.reveal(home, sealed.owner_secrets, each.secret_names)) for each in servers)
    return replace(request, servers=tuple(revealed))

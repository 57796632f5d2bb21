"""Doctor's check that each model which a task names has its key, can be reached, and is not being retired."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, datetime

from remit import vault
from remit.channels.addresses import host_of
from remit.channels.port import Sent
from remit.config.providers import split_models
from remit.control.approval.model_retirement import describe_model_retirement
from remit.control.session import Session
from remit.engines.sdk_check import explain_missing_sdk
from remit.model.advice import Command, list_commands
from remit.model.agents import BUILTIN
from remit.model.definition import AgentWork
from remit.model.errors import BadInput, RemitError
from remit.model.messages.wording import format_count
from remit.model.providers import CLOUD_APIS
from remit.model.request import Endpoint
from remit.operations.doctor.destinations import find_changed_addresses
from remit.operations.doctor.findings import Finding, Installation, Verdict, failure, ok, warning
from remit.store.collections.metrics import AgentUse

ANSWER_SECONDS = 8.0
_MAX_THREADS = 16
_MODEL_LIST_PATHS = {"anthropic": "/v1/models", "google": "/v1beta/models"}
"""The path that lists an API's models, where it is not `/models`."""


@dataclass
class _Account:
    """One person's use of one provider."""

    owner: str
    endpoint: Endpoint
    uses: list[AgentUse] = field(default_factory=list)


def check_models(installation: Installation) -> Iterator[Finding]:
    yield from _check_providers(installation)
    yield from _check_retirements(installation)


def _check_retirements(installation: Installation) -> Iterator[Finding]:
    """Warn of each model in use, or set as the default, that its provider has retired or will soon retire."""
    session, config = installation.session, installation.loaded_config
    if not config:
        return
    today = (session.store.clock() if session else datetime.now(UTC)).date()
    for model in split_models(config.agent.model or "", config.providers):
        if notice := describe_model_retirement(config, BUILTIN, model, today):
            fix = "Change `model` under [agent] in config.toml, or REMIT_MODEL."
            yield warning(f"{model} (the default): {notice}", fix)
    if not session:
        return
    with session.store.read() as tx:
        uses, external_tasks = tx.metrics.list_agent_uses(), tx.metrics.list_external_agent_tasks()
    for task in external_tasks:
        if isinstance(work := task.definition.work, AgentWork) and work.engine.remote:
            uses.append(AgentUse(task.owner, work.agent, work.model, 1, int(bool(task.grant))))
    retired: dict[tuple[str, str, str], list[AgentUse]] = {}
    for use in uses:
        if notice := describe_model_retirement(config, use.agent, use.model, today):
            retired.setdefault((use.owner, use.model, notice), []).append(use)
    for (_, model, notice), model_uses in retired.items():
        yield label_with_tasks(
            session, model, model_uses, warning(notice, "Change each task's `model`, and approve it again.")
        )


def _check_providers(installation: Installation) -> Iterator[Finding]:
    """Try each owner's key at each provider that their tasks use, but never at an address that no grant pinned."""
    yield from (changed := find_changed_addresses(installation)).findings
    if session := installation.session:
        with session.store.read() as tx:
            uses = tx.metrics.list_agent_uses()
    if not session or not uses:
        yield ok("No task uses a model.")
        return
    accounts: dict[tuple[str, str], _Account] = {}
    for use in uses:
        try:
            endpoint = installation.config.endpoint(use.model)
        except BadInput as error:
            fix = f"Add its provider under [providers] in {installation.home.config}, or change the task's `model`."
            yield label_with_tasks(session, use.model, [use], failure(error.message, fix))
        else:
            accounts.setdefault((use.owner, endpoint.provider), _Account(use.owner, endpoint)).uses.append(use)
    accounts = {key: account for key, account in accounts.items() if key not in changed.accounts}
    with ThreadPoolExecutor(_MAX_THREADS) as pool:
        findings = pool.map(lambda account: _check_account(session, account), accounts.values())
        for account, finding in zip(accounts.values(), findings, strict=True):
            yield label_with_tasks(session, account.endpoint.provider, account.uses, finding)


def label_with_tasks(session: Session, subject: str, uses: list[AgentUse], finding: Finding) -> Finding:
    """Put a finding's subject, the number of tasks that it concerns and their owner in front of its message.

    A failure that concerns only drafts becomes a warning.
    """
    is_approved, owner = any(use.approved for use in uses), uses[0].owner
    tasks = format_count(sum(use.tasks for use in uses), "task" if is_approved else "draft")
    whose, as_owner = ("", "") if owner == session.actor.owner else (f" of {owner}", f"As {owner}: ")
    status = finding.status if is_approved or finding.status is Verdict.OK else Verdict.WARNING
    sets_a_secret = any(command.verb == "secret set" for command in list_commands(finding.fix or ""))
    fix = finding.fix and (as_owner if sets_a_secret else "") + finding.fix
    return Finding(status, f"{subject} ({tasks}{whose}): {finding.message}", fix)


def _check_account(session: Session, account: _Account) -> Finding:
    if missing := explain_missing_sdk(account.endpoint):
        return failure("its SDK is missing.", f"{missing}.")
    with session.store.read() as tx:
        owner_secrets = tx.secrets.get_for_owner(account.owner)
        is_first_owner = tx.owners.get_by_name(account.owner).is_first
    try:
        endpoint = vault.add_endpoint_key(session.home, account.endpoint, owner_secrets, is_first_owner=is_first_owner)
    except RemitError as error:
        if error.code != "secret-missing":
            return failure("its key cannot be read.", error.message)
        return failure("it has no key.", Command("secret set", account.endpoint.key_variable or ""))
    probe = _probe_cloud if endpoint.api in CLOUD_APIS else _probe_endpoint
    finding, variable = probe(endpoint), endpoint.key_variable or ""
    if finding.status is Verdict.OK and endpoint.key and not endpoint.key_is_stored:
        message = f"{finding.message} But the key is only in this environment, where a service would not find it."
        return warning(message, Command("secret set", variable, piped_from=f"printenv {variable}"))
    return finding


def _probe_cloud(endpoint: Endpoint) -> Finding:
    """Try Bedrock or Vertex, and the key, by having it count some tokens, which is free."""
    from remit.engines.builtin.probe import try_counting_tokens
    from remit.engines.model_errors import ModelFault, ProviderFailure

    host, set_new_key = host_of(endpoint.url or ""), Command("secret set", endpoint.key_variable or "")
    check_config = f"Check [providers.{endpoint.provider}] in config.toml, and the model's name."
    match try_counting_tokens(endpoint, ANSWER_SECONDS):
        case None:
            return ok(f"{host} answers, and takes the key.")
        case ProviderFailure(fault=ModelFault.UNREACHABLE):
            return failure(f"{host} cannot be reached.", check_config)
        case ProviderFailure() as error if error.fault is not ModelFault.KEY:  # not every model counts tokens
            return warning(f"it answers, but did not count tokens. {error}", f"If its runs fail: {check_config}")
        case error:
            return failure(str(error), set_new_key)


def _probe_endpoint(endpoint: Endpoint) -> Finding:
    """Try an endpoint and its key by asking for its list of models, which is free. Only the status is read."""
    from remit.channels.http_request import send_request
    from remit.engines.gateway.apis import build_key_header, get_base_url

    set_new_key = Command("secret set", endpoint.key_variable or "")
    section = f"[providers.{endpoint.provider}] in config.toml"
    try:
        version = {"anthropic-version": "2023-06-01"} if endpoint.api == "anthropic" else {}
        headers = build_key_header(endpoint) | version
    except ValueError as error:
        return failure(f"{error}.", set_new_key)
    path = _MODEL_LIST_PATHS.get(endpoint.api, "/models")
    if endpoint.service == "openrouter":  # which lists its models to anyone
        path = path.replace("/models", "/key")
    url = get_base_url(endpoint).rstrip("/") + path
    host, result = host_of(url) or "its server", send_request("GET", url, headers, None, ANSWER_SECONDS)
    if isinstance(result, Sent):
        return ok(f"{host} answers{', and takes the key' if endpoint.key else ''}.")
    if (status := result.http_status) is None:
        return failure(
            f"{host} cannot be reached: {result.why}", f"See that it is up, and check `url` under {section}."
        )
    if status == 401 and not endpoint.key:
        return failure(f"{host} asks for a key.", f"Name one as `key_variable` under {section}, and set that secret.")
    if status == 401 or (status == 400 and endpoint.api == "google"):
        return failure(f"{host} refuses the key (HTTP {status}).", set_new_key)
    if status == 429 or status >= 500:
        return warning(f"{host} is overloaded or at fault (HTTP {status}).", "Ask again later.")
    # Some servers have no list, and some keys may not read it.
    fix = f"If its runs fail, check the key, and `url` under {section}."
    return warning(f"{host} answers, but does not list its models (HTTP {status}).", fix)

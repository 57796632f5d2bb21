"""What an engine is given for one attempt: the reviewed task, its grant, and only the secrets that it needs."""

import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import field, replace
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from remit.model.access.destinations import SERVICES, Destination, normalize_address
from remit.model.access.permissions import Permissions, Right
from remit.model.agents import AgentProgram
from remit.model.definition import Definition
from remit.model.fast_dataclass import frozen
from remit.model.mcp_servers import McpServer, ServerTool
from remit.model.outcome import Outcome, Usage
from remit.model.parameters import ParameterValue
from remit.model.people import Person
from remit.model.pushes import Push, RunWork
from remit.model.reply import Reply
from remit.model.repository import GitHubAccess
from remit.model.secrets.masking import Mask

if TYPE_CHECKING:
    from remit.model.access.scripts import Script

_NO_MASK = Mask({})
_SHORTEST_KEY = 8
"""Anything shorter is a placeholder, such as local servers are given."""


@frozen
class Price:
    """A model's price, in dollars per million tokens."""

    input: float
    output: float


@frozen
class CloudAccount:
    """What Bedrock and Vertex need to be told beside a key."""

    region: str | None = None
    project: str | None = None
    access_key_id: str | None = None


@frozen
class Endpoint:
    """Where a model, or a remote agent's gateway, is reached, and with which key."""

    provider: str
    api: str
    """`anthropic`, `openai-responses`, `openai-chat`, `google`, `bedrock` or `vertex`."""
    model: str
    """The model's name, without its provider."""
    url: str | None = None
    """The server's address, or None for the API's own service."""
    key_variable: str | None = None
    """The environment variable that holds the key; None when the server needs no key."""
    key: str | None = field(default=None, repr=False)
    price: Price | None = None
    """The price that the config gives, which takes the place of a known one."""
    key_variables: tuple[str, ...] = ()
    """All the names that its key goes by, if there are several."""
    key_is_stored: bool = False
    """Whether the key is its owner's secret, and not from the environment."""
    context_window: int | None = None
    """The most tokens that the model takes, as the config gives it, in place of a known figure."""
    type: str | None = None
    """The well-known provider that it is, if its name does not say."""
    account: CloudAccount = CloudAccount()

    @property
    def name(self) -> str:
        """The model as a task names it."""
        return f"{self.provider}:{self.model}"

    @property
    def service(self) -> str:
        """The name under which the table of well-known providers may have it."""
        return self.type or self.provider

    @property
    def is_claude(self) -> bool:
        """Whether the model is Claude, by any provider's spelling or a proxy's usual alias."""
        return bool(re.search(r"claude|\b(sonnet|opus|haiku)\b", self.model, re.IGNORECASE))

    @property
    def secrets_to_mask(self) -> dict[str, str]:
        """The secrets to mask, by name: the key, unless it is a placeholder."""
        return {"model key": self.key} if self.key and len(self.key) >= _SHORTEST_KEY else {}

    @property
    def destination(self) -> Destination:
        return Destination(normalize_address(self.url or SERVICES[self.api]), self.api, self.key_variables)

    def as_gateway(self) -> AgentProgram:
        """Return what a grant pins of a remote agent: its gateway's address and the name of its secret."""
        return AgentProgram(self.provider, (), (self.api,), gateway=f"{self.url} with the secret {self.key_variable}")

    def holds_key(self, text: str) -> bool:
        return any(key in text for key in self.secrets_to_mask.values())

    def find_key_secret(self, secrets: Container[str]) -> str | None:
        """Return the name of the secret, among these, that holds the endpoint's key."""
        return next((name for name in (*self.key_variables, self.key_variable) if name and name in secrets), None)


def list_keys_to_mask(endpoints: Sequence[Endpoint]) -> dict[str, str]:
    """Return the keys of a model and of its fallbacks, each by a name of its own."""
    fallbacks = {f"key for {each.name}": key for each in endpoints[1:] for key in each.secrets_to_mask.values()}
    return fallbacks | (endpoints[0].secrets_to_mask if endpoints else {})


@frozen
class Authority:
    """What a grant lets a run do, as things stood for the person who approved it.

    Grants store these fields under their names.
    """

    permissions: Permissions
    path: str
    """The approver's PATH."""
    toolchains: tuple[str, ...]
    """The folders and files that the programs on that PATH need to read."""
    user_home: str
    umask: int = 0o022
    server_tools: tuple[ServerTool, ...] = ()
    """The MCP tools among its permissions, as their servers described them."""
    agent: AgentProgram | None = None
    """The coding agent or gateway that was approved. None for a shell task and the built-in agent."""
    pipeline_shell: tuple[str, ...] = ()
    """The shell, with its options, for an inline script that has a pipeline. Empty: only a last stage counts."""
    ignored: tuple[str, ...] = ()
    """The targets whose refusal its owner has accepted."""
    denied: tuple[Right, ...] = ()
    """The rights that a person took away, under this revision or an earlier one."""
    provider: Destination | None = None
    """Where its model is reached. None if it has none of Remit's, or if the grant does not pin it."""
    fallback_providers: tuple[Destination, ...] = ()
    github: tuple[str, ...] = ()
    """The addresses of GitHub and of its API. Empty if it has no repository there, or does not pin them."""
    scripts: "tuple[Script, ...]" = ()
    """The local scripts that its commands name, as they were reviewed."""

    @property
    def providers(self) -> tuple[Destination, ...]:
        """Where its model and each fallback is reached, in the task's order. Empty if it pins none."""
        return (self.provider, *self.fallback_providers) if self.provider else ()

    def describe_providers(self) -> list[tuple[str, str]]:
        """Return a label and a text for each of `providers`."""
        labels = ["model at", "fallback at", *(f"fallback {number} at" for number in range(2, len(self.providers)))]
        return [(label, provider.in_words) for label, provider in zip(labels, self.providers, strict=False)]

    def allows_gateway(self, gateway: Endpoint) -> bool:
        return self.agent == gateway.as_gateway()


@frozen
class EarlierRun:
    """A summary of a finished run, for a later run that follows it."""

    run_id: str
    task: str
    due_at: datetime
    status: str
    message: str | None
    summary: str | None


class EventSource(NamedTuple):
    """The run that an event fired, whose files hold that event. `trigger` is `webhook` or `github`."""

    run_id: str
    trigger: str


@frozen
class Request:
    """All that an engine is told about one attempt.

    The worker builds it with the claim, and adds the decrypted secrets just before it goes to a runner.
    """

    run_id: str
    task: str
    trigger: str
    """`schedule`, `manual`, `recovery`, `learn`, `trial`, `reply`, `chain`, `webhook` or `github`."""
    due_at: datetime
    definition: Definition
    authority: Authority
    """What the grant allows. These permissions are in force; the definition's are only what was asked for."""
    task_id: str = ""
    attempt: int = 1
    spent: Usage | None = None
    """What the run's earlier attempts have used."""
    last_attempt: Outcome | None = None
    """How the attempt before this one ended, if the run is an agent's."""
    reply: Reply | None = None
    parameters: Mapping[str, ParameterValue] = field(default_factory=dict)
    """The value of each of the task's parameters for this run."""
    parent: EarlierRun | None = None
    parent_work: RunWork | None = None
    """What the parent did in its clone, if the task starts from there."""
    event: EventSource | None = None
    """The event that fired this run, or the first of its chain or its conversation."""
    is_origin_lost: bool = False
    """Whether retention has removed that first run, so that nobody can say if an event fired it."""
    pushes: tuple[Push, ...] = ()
    """What the task has sent to pull requests in its repository, newest first, if it may open them."""
    briefing: tuple[str, ...] = ()
    """Paragraphs for an agent on what the runner has found out, such as the state of the task's pull request."""
    history: tuple[EarlierRun, ...] = ()
    """The task's last runs, newest first, if it is an agent's."""
    endpoint: Endpoint | None = None
    """The endpoint of an agent's model, or a remote agent's gateway."""
    fallbacks: tuple[Endpoint, ...] = ()
    """The endpoints of the models that answer when that one fails."""
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The values of the secrets that the grant names."""
    withheld_secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The setup's secrets or, in the setup's own request, the work's. They are masked, and given to no program."""
    credentials: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The values of the work's and the setup's credentials. They are masked, and only the egress proxy uses them."""
    servers: tuple[McpServer, ...] = ()
    """The MCP servers whose tools its grant names."""
    is_for_first_owner: bool = False
    """Whether the task is the first owner's, whose runs alone may use the worker's model keys and git settings."""
    owner: Person | None = None
    """The task's owner, if it has a repository or scripts, which are read with no more than their rights."""
    github: GitHubAccess | None = None
    is_watched: bool = True
    """Whether its file calls are trapped, so that each refusal is named."""
    assists: tuple[str, ...] = ()
    """The groups of calls that Remit had to make for earlier runs of its grant."""
    tolerated: frozenset[str] = frozenset()
    """The identities of the refusals that successful runs of its grant have met."""
    loads_equipment: bool = True
    """Whether a coding agent may load the workspace's own skills, subagents, commands and instructions."""
    fork_commit: str | None = None
    """The commit that its clone starts at, if that is a fork's."""
    is_learning: bool = False
    """Whether to trace this unconfined shell run, and to propose permissions in its outcome."""

    @property
    def endpoints(self) -> tuple[Endpoint, ...]:
        return (self.endpoint, *self.fallbacks) if self.endpoint else ()

    @property
    def first_run_id(self) -> str:
        """The id of the run whose input this one has: its own, or for a reply that of its conversation's first."""
        return self.reply.earlier[0].id if self.reply else self.run_id

    @property
    def first_trigger(self) -> str:
        return self.reply.earlier[0].trigger if self.reply else self.trigger

    @property
    def has_event(self) -> bool:
        """Whether a webhook or GitHub fired that first run, with a body that is its input."""
        return self.first_trigger in ("webhook", "github")

    @property
    def is_trial(self) -> bool:
        """Whether the run only tries a definition out, and must leave its task's notes alone."""
        return self.trigger == "trial"

    @property
    def keeps_notes(self) -> bool:
        """Whether the run's changes to its task's notes are kept for the next run."""
        return not (self.is_trial or self.fork_commit)

    @property
    def may_need_secrets(self) -> bool:
        """Whether the worker may have to decrypt secrets for this attempt.

        An agent may need them for its model and its MCP servers, whatever its grant names.
        """
        return bool(self.authority.permissions.all_secrets) or self.definition.is_agent or self.definition.is_on_github

    def for_setup(self) -> "Request":
        """Return the request under which the task's setup runs: as a shell task, with its own hosts and secrets."""
        assert self.definition.setup
        return replace(
            self,
            definition=replace(self.definition, work=self.definition.setup),
            authority=replace(self.authority, permissions=self.authority.permissions.for_setup()),
            secrets=self.withheld_secrets,
            withheld_secrets=self.secrets,
        )

    @cached_property
    def mask(self) -> Mask:
        """The mask that hides this request's secrets in output."""
        if not (
            self.secrets or self.withheld_secrets or self.credentials or self.servers or self.github or self.endpoint
        ):
            return _NO_MASK
        hidden = {name: value for server in self.servers for name, value in server.secrets.items()}
        hidden |= {"GitHub token": self.github.token} if self.github and self.github.token else {}
        return Mask(
            hidden | list_keys_to_mask(self.endpoints) | {**self.credentials, **self.withheld_secrets, **self.secrets}
        )

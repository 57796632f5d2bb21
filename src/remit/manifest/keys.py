"""The declaration of each manifest key: its type of value, and what it means.

The reader, the editor schema and the API's shapes all follow from these classes. A key is stored if `Definition` has a
field of its name. Its value is copied there as it is, unless `builder.py` or `run_options.py` works out another.
"""

from typing import Annotated, Any, Literal

from pydantic import Field, create_model

from remit.manifest import values
from remit.model.access.permission_kind import PermissionKind, ValueType
from remit.model.access.permissions import SETUP_KINDS, WORK_KINDS
from remit.model.agents import BUILTIN
from remit.model.engines import NAMED_ENGINES, EngineInfo, find_engine
from remit.model.limits import LIVE_RUNS, RETRIES, VERIFY_RETRIES
from remit.validation import Section

_OTHER_ENGINES = ", ".join(name for name in NAMED_ENGINES if name != BUILTIN)


def key(
    description: str, *, api_note: str | None = None, is_required: bool = False, is_stored_short: bool = False
) -> Any:
    """Declare a key, with the `description` that an editor shows.

    The other arguments are for the API's shape. `api_note` is the key's description there. `is_required` marks a key
    that its map cannot do without, which the builder checks once the defaults are merged in. `is_stored_short` marks a
    map that may be stored, and so be returned, as plain text.
    """
    for_api = {"api_note": api_note, "is_required": is_required, "is_stored_short": is_stored_short}
    return Field(None, description=description, json_schema_extra=dict(for_api))


class GitHubRightsKeys(Section):
    read: bool | None = key("Give the agent tools to read issues, pull requests, diffs, reviews and checks' logs.")
    comment: values.ActionCount | None = key("How many comments a run may post.")
    labels: values.GitHubLabels | None = key("The labels that a run may add.")
    review: values.ReviewKind | None = key("`comment` lets a run post one review, with comments on lines.")
    issue: values.ActionCount | None = key("How many issues a run may open.")
    close: values.ActionCount | None = key("How many issues or pull requests a run may close.")
    confirm: bool | None = key("Keep what a run asks for in the inbox until you allow it.")


def _declare_kind(kind: PermissionKind) -> Any:
    value_type = GitHubRightsKeys if kind.value_type is ValueType.GITHUB else values.choose_permission_type(kind)
    return value_type | None, key(kind.description, api_note=kind.api_note)


_KindKeys: Any = create_model("_KindKeys", __base__=Section, **{kind.key: _declare_kind(kind) for kind in WORK_KINDS})
_SetupKindKeys: Any = create_model(
    "_SetupKindKeys", __base__=Section, **{name: _declare_kind(kind) for name, kind in SETUP_KINDS.items()}
)


class PermissionKeys(_KindKeys):  # type: ignore[misc]
    """A key for each kind in the table of permissions, and `unconfined`."""

    unconfined: bool | None = key("Run with no sandbox, and with all of your rights.")


class SetupKeys(_SetupKindKeys):  # type: ignore[misc]
    """The setup's command, and a key for each kind of permission that it has of its own."""

    shell: values.Command | None = key("A script for /bin/sh -ec, or a list to run with no shell.", is_required=True)


class LimitKeys(Section):
    memory: values.SizeOrNone | None = key("A size, or `none`. By default, 8GiB for a confined run.")
    processes: values.CountOrNone | None = key("A number, or `none`. By default, 4096 for a confined run.")
    temp: values.SizeOrNone | None = key("A size for temporary files, or `none`. By default, 16GiB for a confined run.")


class AfterKeys(Section):
    task: values.Line | None = key("The parent's name. It may be in another manifest.", is_required=True)
    on: values.Choice[Literal["success", "failure", "complete"]] | None = key(
        "How the parent's run must end. By default, success."
    )
    contains: values.SearchText | None = key("Text that the parent's output must contain.")
    matches: values.Pattern | None = key("An RE2 pattern that the parent's output must match.")
    delay: values.Duration | None = key("How long to wait after the parent, such as 5m.")
    each: bool | None = key("Run for every failure, and not once an incident.")


class NextRunKeys(Section):
    min: values.Duration | None = key("The shortest wait that a run may choose, such as 5m.", is_required=True)
    max: values.Duration | None = key("The longest wait that a run may choose, such as 1d.", is_required=True)


class GitHubKeys(Section):
    events: values.Lines | None = key("The events that start a run.")
    branches: values.Lines | None = key("Only these branches, such as main, release/* or !main.")
    labels: values.Lines | None = key("Only issues and pull requests with one of these labels.")
    senders: values.Lines | None = key("Only events from these logins.")
    bots: bool | None = key("Take events from bots too.")
    drafts: bool | None = key("Take draft pull requests too.")
    forks: bool | None = key("Take pull requests from forks too. Such a run has the fork's code, and no secrets.")
    command: values.Lines | None = key("Only comments and reviews that begin with this word, such as /fix.")
    poll: bool | None = key("Ask GitHub for the events. By default, until the task has a webhook secret.")


class RepositoryKeys(Section):
    source: values.Line | None = key("A folder, a git URL or github:owner/name.", is_required=True)
    branch: values.Branch | None = key("The branch to start from.")
    event_branch: bool | None = key("Start from the branch of the GitHub event that fired the run.")
    from_parent: bool | None = key("Start from the commits of the run that this one follows.")
    when_open: values.Choice[Literal["update", "skip", "new"]] | None = key(
        "What a run does while the task's pull request is open. By default, update."
    )
    submodules: bool | None = key("Check out the submodules. By default, true.")
    lfs: bool | None = key("Fetch the Git LFS files. By default, true.")


class NotifyKeys(Section):
    to: values.Lines | None = key("The names of channels. By default, your default channel.")
    when: values.Choice[Literal["failure", "report", "always", "never"]] | None = key(
        "By default, report for an agent or with `attach`, and otherwise failure."
    )
    after: Annotated[int, Field(ge=1, le=1_000_000)] | None = key("Failures before the first alert. By default, 1.")
    attach: values.Lines | None = key("Artifacts to send with a result or failure, by name or pattern, as in *.csv.")


class SkillKeys(Section):
    folder: values.Line | None = key("A skill's folder, or a folder of skills. It is read when the task is applied.")
    name: values.Line | None = key("The name of a skill that is given by its `files`. Alone, the task's present one.")
    files: dict[str, str] | None = key("The text of each of its files, by path. One is SKILL.md.")
    binary: dict[str, str] | None = key("Its files that are not text, in base64.")
    executable: list[str] | None = key("The paths of its files that are programs.")


class BudgetKeys(Section):
    run: values.Dollars | None = key("Dollars for one run. By default, 1.")
    day: values.Dollars | None = key("Dollars for a day. By default, 10.")
    tokens: values.Tokens | None = key(
        "Tokens for one run. The default, 2,000,000, holds only if the model is free or has no price."
    )


class ParameterKeys(Section):
    default: values.ParameterText | None = key("Its value when none is given. With no default, one must be given.")
    description: values.Description | None = key("What it means, for the Run form and for an agent.")
    choices: values.ListOf[values.ParameterText] | None = key("The only values that it accepts.")
    type: values.Choice[Literal["string", "integer", "number", "boolean"]] | None = key("By default, string.")


class TaskKeys(Section):
    """One task's keys as they were written. None stands for a key that is absent or has no value."""

    description: values.Description | None = key("Free text.")
    schedule: values.Line | None = key(
        "When it runs: five cron fields, or words like `every 15m` or `weekdays at 9am`. With none, by hand.",
        api_note="Such as `weekdays at 9am`, `every 15m` or five cron fields.",
    )
    timezone: values.Zone | None = key("An IANA name, such as Europe/Berlin. By default, the author's zone.")
    jitter: values.DurationOrNone | None = key(
        "Start each slot up to this much later, such as 10m. The task's delay is the same each time."
    )
    next_run: NextRunKeys | None = key(
        "Let a run choose the task's next start, within these bounds. If it does not, the schedule holds."
    )
    after: Annotated[AfterKeys | None, values.short_for("task")] = key(
        "The task that it follows, and when. A name alone means on success."
    )
    webhook: bool | None = key("Start a run for each call of its webhook.")
    github: Annotated[GitHubKeys | None, values.short_for("events")] = key(
        "The GitHub events that start a run, and their filters."
    )
    shell: values.Command | None = key(
        "A script for /bin/sh -ec, or a list to run with no shell. A task has `shell` or `prompt`.",
        api_note="A script for `/bin/sh -ec`, or a list for no shell.",
    )
    prompt: values.Prompt | None = key("A task for an agent. A task has `shell` or `prompt`.")
    prompt_file: values.Line | None = key(
        "In place of `prompt`, a file that holds it, from the manifest's folder. It is read at `apply`.",
        api_note="Only for manifests: the API reads no file, and refuses this key. A task has the text as `prompt`.",
    )
    agent: values.Line | None = key(
        f"builtin (the default), claude-code, codex, gemini, opencode, {_OTHER_ENGINES}, or one from the config."
    )
    model: values.Models | None = key(
        "As provider:name, or a list in which each is the fallback of the one before. By default, the config's.",
        api_note=(
            "As `provider:name`, or a list of a model and its fallbacks. For the agent `openclaw` it is optional, and "
            "written as OpenClaw writes it."
        ),
    )
    skills: Annotated[list[SkillKeys] | None, values.items_short_for("folder")] = key(
        "Folders that hold a SKILL.md, or folders of those, for the agent. Their contents are pinned at `apply`.",
        api_note="Each has `name` and `files`, or only the `name` of one that the task is to keep.",
    )
    setup: Annotated[SetupKeys | None, values.short_for("shell")] = key(
        "A command that runs first, to install what the work needs. It has a `network` and `secrets` of its own."
    )
    precheck: values.Command | None = key(
        "A command that says whether there is anything to do: exit 0 to go on, 1 for nothing to do."
    )
    verify: values.Command | None = key("A command that has the last word on a success.")
    verify_retries: Annotated[int, Field(ge=0, le=VERIFY_RETRIES)] | None = key(
        "How often an agent is given the output of a failed `verify`, to mend its work. By default, 2."
    )
    pin: bool | None = key("Stop for review whenever a script that it names has changed, whoever changed it.")
    workspace: values.Line | None = key(
        "The folder that it starts in and may read. By default, the manifest's.", api_note="A folder on the server."
    )
    repository: Annotated[RepositoryKeys | None, values.short_for("source")] = key(
        "In place of a workspace: a folder, git URL or github:owner/name to clone for each run.",
        api_note="In place of a workspace: a folder on the server, a git URL or `github:owner/name`.",
        is_stored_short=True,
    )
    env: values.Variables | None = key(
        "Variables. Nothing in them is expanded. They are stored as plain text, so use secrets for credentials."
    )
    parameters: values.Parameters[ParameterKeys] | None = key(
        "Values that a run by hand may be given, by name. A command gets `city` as $REMIT_PARAM_CITY."
    )
    permissions: PermissionKeys | None = key("What it requests, beyond reading its workspace.")
    ignore: values.Lines | None = key(
        "Targets whose refusal does not count against a run: full paths, hosts or sockets. It gives no right.",
        api_note="The targets whose refusal is not to count against a run.",
    )
    limits: LimitKeys | None = key("Limits on what a run may use.")
    timeout: values.DurationOrNone | None = key(
        "A duration, such as 90s or 1h30m, or `none` for a shell task. By default, 30m.",
        api_note="Every duration is written like `90s`, `1h30m` or `7d`.",
    )
    grace: values.Duration | None = key(
        "How late a run may start. By default, half the time to the next slot, within 1h to 6h."
    )
    overlap: values.Choice[Literal["skip", "queue", "allow"]] | None = key(
        "What becomes of a run while another is going. By default, skip; for events, queue."
    )
    concurrency: Annotated[int, Field(ge=1, le=LIVE_RUNS)] | None = key("How many runs go at a time.")
    pool: values.Pool | None = key("The name of a limit that it shares with other tasks.")
    runs_on: values.Label | None = key("The label that a worker must have to take its runs.")
    daily_cap: values.CountOrNone | None = key("Starts in 24 hours, or `none`. By default, 100 for an agent.")
    retries: Annotated[int, Field(ge=0, le=RETRIES)] | None = key("Further attempts after a failure. By default, none.")
    retry_delay: values.Duration | None = key("The wait before the first retry, which then doubles. By default, 30s.")
    idempotent: bool | None = key("It is safe to repeat an attempt that was cut off.")
    approval: values.Choice[Literal["required", "none"]] | None = key("With `required`, a person allows each run.")
    approval_timeout: values.Duration | None = key(
        "How long a run waits for approval, or for an answer. By default, 1h."
    )
    notify: Annotated[NotifyKeys | None, values.short_for("to")] = key("Which channels are told, and when.")
    expect_success_within: values.Duration | None = key("Alert after this long with no success.")
    budget: BudgetKeys | None = key("What an agent may spend.")
    pause_after: Annotated[int, Field(ge=1, le=1_000_000)] | None = key(
        "Failures in a row that pause it. By default, 3."
    )
    artifacts: values.Globs | None = key("Patterns for workspace files to keep with each run, such as out/*.csv.")

    @property
    def engine(self) -> EngineInfo:
        """The engine that `agent` chooses, which matters only if the task has a prompt."""
        return find_engine((self.agent or BUILTIN).lower())

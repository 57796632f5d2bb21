"""The declaration of each manifest key: its type of value, and what it means.

The reader, the editor schema, the manual's tables and the API's shapes all follow from these classes. A key is stored
if `Definition` has a field of its name. Its value is copied there as it is, unless `builder.py` or `run_options.py`
works out another.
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
    """Declare a key, with the `description` that an editor and the manual show.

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
    review: values.ReviewKind | None = key("With `comment`, a run may post one review, with comments on lines.")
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

    shell: values.Command | None = key(
        "The command: a script for `/bin/sh -ec`, or a list of arguments to run with no shell.", is_required=True
    )


class LimitKeys(Section):
    memory: values.SizeOrNone | None = key(
        "How much memory a run may use: a size, or `none`. The default is 8GiB for a confined run."
    )
    processes: values.CountOrNone | None = key(
        "How many processes a run may have: a number, or `none`. The default is 4096 for a confined run."
    )
    temp: values.SizeOrNone | None = key(
        "How much room its temporary files may take: a size, or `none`. The default is 16GiB for a confined run."
    )


class AfterKeys(Section):
    task: values.Line | None = key(
        "The name of the task to follow, which is called the parent. It may be in another manifest.", is_required=True
    )
    on: values.Choice[Literal["success", "failure", "complete"]] | None = key(
        "How the parent's run must end: `success` (the default), `failure`, or `complete` for either."
    )
    contains: values.SearchText | None = key("Text that the parent's output must contain.")
    matches: values.Pattern | None = key("An RE2 pattern that the parent's output must match.")
    delay: values.Duration | None = key("How long to wait after the parent, such as 5m.")
    each: bool | None = key(
        "With `true`, it runs after every failure of the parent, and not only after the first of a series."
    )


class NextRunKeys(Section):
    min: values.Duration | None = key("The shortest wait that a run may choose, such as 5m.", is_required=True)
    max: values.Duration | None = key("The longest wait that a run may choose, such as 1d.", is_required=True)


class GitHubKeys(Section):
    events: values.Lines | None = key("The events that start a run, such as `issue.opened`.")
    branches: values.Lines | None = key("Take only events on these branches, such as `main`, `release/*` or `!main`.")
    labels: values.Lines | None = key("Take only issues and pull requests that have one of these labels.")
    senders: values.Lines | None = key("Take only events from these GitHub logins.")
    bots: bool | None = key("Take events from bots too.")
    drafts: bool | None = key("Take draft pull requests too.")
    forks: bool | None = key("Take pull requests from forks too. Such a run has the fork's code, and no secrets.")
    command: values.Lines | None = key("Take only comments and reviews that begin with this word, such as `/fix`.")
    poll: bool | None = key(
        "Whether Remit asks GitHub for the events. By default it does, until the task has a webhook secret."
    )


class RepositoryKeys(Section):
    source: values.Line | None = key("What to clone: a folder, a git URL or `github:owner/name`.", is_required=True)
    branch: values.Branch | None = key("The branch to start from.")
    event_branch: bool | None = key("Start from the branch of the GitHub event that fired the run.")
    from_parent: bool | None = key("Start from the commits of the run that this one follows.")
    when_open: values.Choice[Literal["update", "skip", "new"]] | None = key(
        "What a run does while the task's pull request is still open: `update` it (the default), `skip` the work, or "
        "open a `new` one."
    )
    submodules: bool | None = key("Whether to check out the submodules. The default is `true`.")
    lfs: bool | None = key("Whether to fetch the Git LFS files. The default is `true`.")


class NotifyKeys(Section):
    to: values.Lines | None = key("The names of the channels to tell. With none, your default channel is told.")
    when: values.Choice[Literal["failure", "report", "always", "never"]] | None = key(
        "When to send a message: `failure`, `report`, `always` or `never`. The default is `report` for an agent or "
        "with `attach`, and otherwise `failure`."
    )
    after: Annotated[int, Field(ge=1, le=1_000_000)] | None = key(
        "How many failures it takes to send the first alert. The default is 1."
    )
    attach: values.Lines | None = key(
        "The artifacts to send with a result or a failure, by name or by a pattern such as `*.csv`."
    )


class SkillKeys(Section):
    folder: values.Line | None = key("A skill's folder, or a folder of skills. It is read when the task is applied.")
    name: values.Line | None = key(
        "The name of a skill that is given by its `files`. A name alone keeps the skill that the task has."
    )
    files: dict[str, str] | None = key("The text of each of its files, by path. One is SKILL.md.")
    binary: dict[str, str] | None = key("Its files that are not text, in base64.")
    executable: list[str] | None = key("The paths of its files that are programs.")


class BudgetKeys(Section):
    run: values.Dollars | None = key("The dollars that one run may spend. The default is 1.")
    day: values.Dollars | None = key("The dollars that the task may spend in 24 hours. The default is 10.")
    tokens: values.Tokens | None = key(
        "The tokens that one run may use. The default, 2,000,000, holds only if the model is free or has no known "
        "price."
    )


class ParameterKeys(Section):
    default: values.ParameterText | None = key("Its value when none is given. With no default, one must be given.")
    description: values.Description | None = key("What it means, for the Run form and for an agent.")
    choices: values.ListOf[values.ParameterText] | None = key("The only values that it accepts.")
    type: values.Choice[Literal["string", "integer", "number", "boolean"]] | None = key(
        "The kind of value: `string` (the default), `integer`, `number` or `boolean`."
    )


class TaskKeys(Section):
    """One task's keys as they were written. None stands for a key that is absent or has no value."""

    description: values.Description | None = key("What the task is for, in your own words.")
    schedule: values.Line | None = key(
        "When it runs: words like `every 15m` or `weekdays at 9am`, or five cron fields. With none, it runs "
        "only by hand, after another task or on an event.",
        api_note="Such as `weekdays at 9am`, `every 15m` or five cron fields.",
    )
    timezone: values.Zone | None = key(
        "The time zone of the schedule, such as `Europe/Berlin`. The default is the author's zone."
    )
    jitter: values.DurationOrNone | None = key(
        "Delays each start by up to this long, such as `10m`, so that tasks do not all start together. A task's delay "
        "is the same each time. The default is `none`."
    )
    next_run: NextRunKeys | None = key(
        "Lets a run choose when the task starts next, between a `min` and a `max` wait. If it does not choose, the "
        "schedule holds."
    )
    after: Annotated[AfterKeys | None, values.short_for("task")] = key(
        "Runs this task after another one. A name alone means after that task succeeds."
    )
    webhook: bool | None = key("With `true`, each call of the task's webhook starts a run.")
    github: Annotated[GitHubKeys | None, values.short_for("events")] = key(
        "The GitHub events that start a run, and filters for them."
    )
    shell: values.Command | None = key(
        "The command: a script for `/bin/sh -ec`, or a list of arguments to run with no shell. A task has either "
        "`shell` or `prompt`.",
        api_note="A script for `/bin/sh -ec`, or a list for no shell.",
    )
    prompt: values.Prompt | None = key("What an agent is to do. A task has either `shell` or `prompt`.")
    prompt_file: values.Line | None = key(
        "In place of `prompt`, a file that holds it. The path starts from the manifest's folder, and the file is read "
        "when you apply the manifest.",
        api_note="Only for manifests: the API reads no file, and refuses this key. A task has the text as `prompt`.",
    )
    agent: values.Line | None = key(
        "Which agent does the work: builtin (the default), claude-code, codex, gemini, opencode, "
        f"{_OTHER_ENGINES}, or one from the config."
    )
    model: values.Models | None = key(
        "The agent's model, as `provider:name`. In a list, each model is the fallback for the one before. The default "
        "comes from the config.",
        api_note=(
            "As `provider:name`, or a list of a model and its fallbacks. For the agent `openclaw` it is optional, and "
            "written as OpenClaw writes it."
        ),
    )
    skills: Annotated[list[SkillKeys] | None, values.items_short_for("folder")] = key(
        "Folders of instructions for the agent. Each holds a SKILL.md, or folders that do. Their contents are stored "
        "with the task when you apply it.",
        api_note="Each has `name` and `files`, or only the `name` of one that the task is to keep.",
    )
    setup: Annotated[SetupKeys | None, values.short_for("shell")] = key(
        "A command that runs first, to install what the work needs. It has a `network` and `secrets` of its own."
    )
    precheck: values.Command | None = key(
        "A command that says whether there is anything to do. It exits with 0 to go on, or with 1 to skip the run."
    )
    verify: values.Command | None = key("A command that checks the work afterwards. If it fails, so does the run.")
    verify_retries: Annotated[int, Field(ge=0, le=VERIFY_RETRIES)] | None = key(
        "How many times an agent may mend its work after `verify` fails, from 0 to 10. The default is 2."
    )
    pin: bool | None = key(
        "With `true`, the task stops for review whenever a script that it names has changed, whoever changed it."
    )
    workspace: values.Line | None = key(
        "The folder that a run starts in and may read. The default is the manifest's folder.",
        api_note="A folder on the server.",
    )
    repository: Annotated[RepositoryKeys | None, values.short_for("source")] = key(
        "In place of a workspace, a repository to clone for each run: a folder, a git URL or `github:owner/name`.",
        api_note="In place of a workspace: a folder on the server, a git URL or `github:owner/name`.",
        is_stored_short=True,
    )
    env: values.Variables | None = key(
        "Environment variables for the run. Nothing in them is expanded. They are stored as plain text, so use "
        "secrets for passwords and tokens."
    )
    parameters: values.Parameters[ParameterKeys] | None = key(
        "Values that you can give when you start a run by hand. A command gets `city` as `$REMIT_PARAM_CITY`."
    )
    permissions: PermissionKeys | None = key("What the task asks to be allowed, beyond reading its workspace.")
    ignore: values.Lines | None = key(
        "Full paths, hosts or sockets that a run can be refused and still succeed. This gives no right to them.",
        api_note="The targets whose refusal is not to count against a run.",
    )
    limits: LimitKeys | None = key("How much memory, how many processes and how much temporary space a run may use.")
    timeout: values.DurationOrNone | None = key(
        "How long a run may take, such as `90s` or `1h30m`. A shell task may have `none`. The default is `30m`.",
        api_note="Every duration is written like `90s`, `1h30m` or `7d`.",
    )
    grace: values.Duration | None = key(
        "How late a run may start. For a scheduled run the default is half the time to the next one, but at least "
        "`1h` and at most `6h`. For any other run it is `6h`."
    )
    overlap: values.Choice[Literal["skip", "queue", "allow"]] | None = key(
        "What happens to a run while another is still going: `skip` it, `queue` it or `allow` it. The default is "
        "`queue` for events. Otherwise it is `skip`, or `allow` if `concurrency` is set."
    )
    concurrency: Annotated[int, Field(ge=1, le=LIVE_RUNS)] | None = key(
        "How many of the task's runs may go at once, up to 100. The default is 1, or 4 with `overlap: allow`."
    )
    pool: values.Pool | None = key(
        "The name of a pool. Tasks that name the same pool share one limit on how many runs go at once."
    )
    runs_on: values.Label | None = key("The label that a worker must have to take its runs.")
    daily_cap: values.CountOrNone | None = key(
        "How many times it may start in 24 hours, or `none`. The default is 100 for an agent."
    )
    retries: Annotated[int, Field(ge=0, le=RETRIES)] | None = key(
        "How many more times to try a run that fails, up to 25. The default is 0."
    )
    retry_delay: values.Duration | None = key(
        "The wait before the first retry. Each later wait is twice as long. The default is `30s`."
    )
    idempotent: bool | None = key(
        "With `true`, you say that the work is safe to repeat, so an attempt that was cut off may be retried."
    )
    approval: values.Choice[Literal["required", "none"]] | None = key(
        "With `required`, each run waits until a person allows it. The default is `none`."
    )
    approval_timeout: values.Duration | None = key(
        "How long a run waits for a person to allow it, or to answer a question. The default is `1h`."
    )
    notify: Annotated[NotifyKeys | None, values.short_for("to")] = key(
        "Which channels are told about the task's runs, and when."
    )
    expect_success_within: values.Duration | None = key(
        "Alerts you if the task goes this long without a success, such as `26h`."
    )
    budget: BudgetKeys | None = key("What an agent may spend, in dollars and in tokens.")
    pause_after: Annotated[int, Field(ge=1, le=1_000_000)] | None = key(
        "How many failures in a row pause the task. The default is 3."
    )
    artifacts: values.Globs | None = key(
        "Files in the workspace to keep with each run, as patterns such as `out/*.csv`."
    )

    @property
    def engine(self) -> EngineInfo:
        """The engine that `agent` chooses, which matters only if the task has a prompt."""
        return find_engine((self.agent or BUILTIN).lower())

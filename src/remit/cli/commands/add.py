"""`remit add`, which makes a draft task from options that stand for a manifest's keys."""

from typing import Annotated, Any

import typer

from remit.app import open_session
from remit.cli.guidance import report_change
from remit.cli.options import Json, Many, Yes
from remit.cli.terminal import Terminal
from remit.control.tasks import propose
from remit.model.access.github_rights import format_github_rights, parse_github_right, sort_github_rights
from remit.model.errors import BadInput

Text = str | None
"""An option that takes one value, and may be left out."""


def add(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The new task's name.")],
    shell: Annotated[Text, typer.Option(metavar="SCRIPT", help="A script for /bin/sh -ec.")] = None,
    prompt: Annotated[Text, typer.Option(metavar="TEXT", help="A task for an agent.")] = None,
    prompt_file: Annotated[Text, typer.Option(metavar="FILE", help="A file that holds the prompt.")] = None,
    agent: Annotated[Text, typer.Option(metavar="NAME", help="Such as claude-code; builtin by default.")] = None,
    model: Annotated[Text, typer.Option(metavar="PROVIDER:NAME", help="The agent's model.")] = None,
    schedule: Annotated[Text, typer.Option(metavar="WHEN", help="Such as 'weekdays at 9am', or cron.")] = None,
    timezone: Annotated[Text, typer.Option(metavar="ZONE", help="An IANA name; this machine's by default.")] = None,
    jitter: Annotated[Text, typer.Option(metavar="10m", help="Start each slot up to this much later.")] = None,
    after: Annotated[Text, typer.Option(metavar="TASK", help="Run after this task.")] = None,
    on: Annotated[Text, typer.Option(metavar="success", help="With --after: or failure, or complete.")] = None,
    webhook: Annotated[bool, typer.Option("--webhook", help="Run when its webhook is called.")] = False,
    github: Annotated[Many, typer.Option(metavar="EVENT", help="Run on this event, such as issue.opened.")] = None,
    branch: Annotated[Many, typer.Option(metavar="GLOB", help="With --github: only this branch.")] = None,
    label: Annotated[Many, typer.Option(metavar="NAME", help="With --github: only this label.")] = None,
    sender: Annotated[Many, typer.Option(metavar="LOGIN", help="With --github: only this sender.")] = None,
    command: Annotated[Many, typer.Option(metavar="WORD", help="With --github: only comments that begin so.")] = None,
    forks: Annotated[bool, typer.Option("--forks", help="With --github: forks' pull requests too.")] = False,
    notify: Annotated[Many, typer.Option(metavar="CHANNEL", help="Tell this channel.")] = None,
    retries: Annotated[Text, typer.Option(metavar="N", help="How often to try a failed run again.")] = None,
    description: Annotated[Text, typer.Option(metavar="TEXT", help="What it is for.")] = None,
    workspace: Annotated[Text, typer.Option(metavar="FOLDER", help="Where it runs; here by default.")] = None,
    repository: Annotated[
        Text, typer.Option(metavar="SOURCE", help="Clone a folder, URL or github:owner/name.")
    ] = None,
    base: Annotated[Text, typer.Option(metavar="BRANCH", help="With --repository: start from this branch.")] = None,
    event_branch: Annotated[bool, typer.Option("--event-branch", help="Start from the event's branch.")] = False,
    from_parent: Annotated[bool, typer.Option("--from-parent", help="Start from the parent's commits.")] = False,
    when_open: Annotated[
        Text, typer.Option(metavar="update", help="With a pull request open: or skip, or new.")
    ] = None,
    pull_request: Annotated[bool, typer.Option("--pull-request", help="Request draft pull requests.")] = False,
    github_right: Annotated[
        Many, typer.Option(metavar="RIGHT", help="Request this on GitHub, such as comment=1 or label=bug.")
    ] = None,
    env: Annotated[Many, typer.Option(metavar="NAME=VALUE", help="A variable to give it.")] = None,
    read: Annotated[Many, typer.Option(metavar="PATH", help="Request reading this.")] = None,
    write: Annotated[Many, typer.Option(metavar="PATH", help="Request writing here.")] = None,
    network: Annotated[Many, typer.Option(metavar="HOST", help="Request this host, or `any`.")] = None,
    socket: Annotated[Many, typer.Option(metavar="PATH", help="Request this Unix socket, or folder of them.")] = None,
    listen: Annotated[Many, typer.Option(metavar="PORT", help="Request listening here; 0 for a free port.")] = None,
    processes: Annotated[bool, typer.Option("--processes", help="Request seeing other processes.")] = False,
    secret: Annotated[Many, typer.Option(metavar="NAME", help="Request this secret.")] = None,
    credential: Annotated[
        Many, typer.Option(metavar="NAME=HOST", help="Request using this secret at this host, unseen.")
    ] = None,
    delete: Annotated[bool, typer.Option("--delete", help="Request that the agent may delete files.")] = False,
    tool: Annotated[Many, typer.Option(metavar="TOOL", help="Request only these of the agent's tools.")] = None,
    unconfined: Annotated[bool, typer.Option("--unconfined", help="Request running with no sandbox.")] = False,
    timeout: Annotated[Text, typer.Option(metavar="30m", help="How long a run may take.")] = None,
    grace: Annotated[Text, typer.Option(metavar="1h", help="How late a slot may start.")] = None,
    budget: Annotated[Text, typer.Option(metavar="DOLLARS", help="What one agent run may cost.")] = None,
    tokens: Annotated[Text, typer.Option(metavar="N", help="How many tokens one agent run may use.")] = None,
    pause_after: Annotated[Text, typer.Option(metavar="N", help="Failures in a row that pause it.")] = None,
    artifact: Annotated[Many, typer.Option(metavar="GLOB", help="Workspace files to keep with each run.")] = None,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Give --shell, --prompt or --prompt-file. The options mean what the manifest's keys do."""
    if not repository and (base or event_branch or from_parent or when_open):
        raise BadInput("--base, --event-branch, --from-parent and --when-open need --repository.")
    keys = _drop_unset(
        shell=shell,
        prompt=prompt,
        prompt_file=prompt_file,
        agent=agent,
        model=model,
        schedule=schedule,
        timezone=timezone,
        jitter=jitter,
        after=_drop_unset(task=after, on=on),
        webhook=webhook or None,
        github=_drop_unset(
            events=github, branches=branch, labels=label, senders=sender, command=command, forks=forks or None
        ),
        notify=_drop_unset(to=notify),
        retries=retries,
        description=description,
        workspace=workspace,
        repository=_drop_unset(
            source=repository,
            branch=base,
            event_branch=event_branch or None,
            from_parent=from_parent or None,
            when_open=when_open,
        ),
        env=_parse_variables(env or []),
        permissions=_drop_unset(
            read=read,
            write=write,
            network=network,
            sockets=socket,
            listen=listen,
            processes=processes or None,
            tools=tool,
            secrets=secret,
            credentials=credential,
            delete=delete or None,
            pull_request=pull_request or None,
            github=format_github_rights(sort_github_rights(map(parse_github_right, github_right or ()))),
            unconfined=unconfined or None,
        ),
        timeout=timeout,
        grace=grace,
        budget=_drop_unset(run=budget, tokens=tokens),
        pause_after=pause_after,
        artifacts=artifact,
    )
    session = open_session()
    report_change(Terminal(as_json), session, propose.add_task(session, name, keys), "Created")


def _drop_unset(**keys: Any) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value not in (None, [], {})}


def _parse_variables(assignments: list[str]) -> dict[str, str]:
    if malformed := next((assignment for assignment in assignments if "=" not in assignment), None):
        raise BadInput(f"--env {malformed}: write it as NAME=VALUE.")
    return dict(assignment.split("=", 1) for assignment in assignments)

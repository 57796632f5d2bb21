"""`remit review` and `approve`, which show what a task asks for and grant it."""

from typing import Annotated

import typer

from remit.app import open_session
from remit.cli.guidance import suggest_next_steps, warn_if_nothing_starts
from remit.cli.options import Json, Many, Name, Names, Revision, Yes
from remit.cli.render.review import print_review
from remit.cli.reviewing import review_and_approve
from remit.cli.terminal import Terminal
from remit.control import documents
from remit.control.approval.approve import GrantTerms, make_offers, parse_expiry, parse_rights
from remit.control.approval.review import build_reviews
from remit.control.approval.script_pins import expect_scripts
from remit.control.disclosure import disclose_document
from remit.control.queries import inspect
from remit.model.advice import Command
from remit.model.errors import BadInput, Refused
from remit.model.grants.grant import Rights


def review(name: Name, as_json: Json = False) -> None:
    session, out = open_session(), Terminal(as_json)
    [task_review] = build_reviews(session, make_offers(session, [name], GrantTerms()))
    overview = inspect.make_overviews(session, [task_review.offer.task])[0]
    if as_json:
        return out.print_json(documents.review(task_review, overview))
    print_review(out, task_review)
    if (task := overview.task).grant is None or any(script.change for script in task_review.scripts):
        scripts = f" --scripts {task_review.offer.scripts_digest}" if task_review.scripts else ""
        options = f"--revision {task.revision.number}{scripts}"
        out.print_suggestion("To approve exactly this", Command("approve", task.name, options=options))
    return None


def approve(
    names: Names = None,
    everything: Annotated[bool, typer.Option("--all", help="Every task that has no live grant.")] = False,
    enable: Annotated[bool, typer.Option("--enable", help="Start its schedule too; if paused, only by name.")] = False,
    expires: Annotated[str | None, typer.Option(metavar="90d", help="How long the grant lasts, or `never`.")] = None,
    allow_read: Annotated[Many, typer.Option(metavar="PATH", help="Also let it read this.")] = None,
    allow_write: Annotated[Many, typer.Option(metavar="PATH", help="Also let it write here.")] = None,
    allow_host: Annotated[
        Many, typer.Option(metavar="HOST", help="Also let it reach this host, 'GET HOST/PATH', or `any`.")
    ] = None,
    allow_socket: Annotated[Many, typer.Option(metavar="PATH", help="Also let it connect to this Unix socket.")] = None,
    allow_listen: Annotated[
        Many, typer.Option(metavar="PORT", help="Also let it listen here; 0 for a free port.")
    ] = None,
    allow_processes: Annotated[bool, typer.Option("--allow-processes", help="Let it see other processes.")] = False,
    allow_secret: Annotated[Many, typer.Option(metavar="NAME", help="Also give it this secret.")] = None,
    allow_credential: Annotated[
        Many, typer.Option(metavar="NAME=HOST", help="Also send this secret to this host.")
    ] = None,
    allow_delete: Annotated[bool, typer.Option("--allow-delete", help="Let the agent delete existing files.")] = False,
    allow_tool: Annotated[Many, typer.Option(metavar="TOOL", help="Also let the agent use this tool.")] = None,
    allow_pull_request: Annotated[bool, typer.Option("--allow-pull-request", help="Open pull requests.")] = False,
    allow_github: Annotated[
        Many, typer.Option(metavar="RIGHT", help="Also allow this on GitHub, as comment=1 or label=bug.")
    ] = None,
    allow_setup_host: Annotated[Many, typer.Option(metavar="HOST", help="Also let its setup reach this host.")] = None,
    allow_setup_secret: Annotated[Many, typer.Option(metavar="NAME", help="Also give its setup this secret.")] = None,
    allow_setup_credential: Annotated[
        Many, typer.Option(metavar="NAME=HOST", help="Also give its setup this credential.")
    ] = None,
    deny_read: Annotated[Many, typer.Option(metavar="PATH", help="Take away this read path.")] = None,
    deny_write: Annotated[Many, typer.Option(metavar="PATH", help="Take away this write path.")] = None,
    deny_host: Annotated[Many, typer.Option(metavar="HOST", help="Take away this host; `any` for all.")] = None,
    deny_socket: Annotated[Many, typer.Option(metavar="PATH", help="Take away this socket.")] = None,
    deny_listen: Annotated[Many, typer.Option(metavar="PORT", help="Take away this port.")] = None,
    deny_processes: Annotated[bool, typer.Option("--deny-processes", help="Take away seeing processes.")] = False,
    deny_secret: Annotated[Many, typer.Option(metavar="NAME", help="Take away this secret.")] = None,
    deny_credential: Annotated[Many, typer.Option(metavar="NAME=HOST", help="Take away this credential.")] = None,
    deny_delete: Annotated[bool, typer.Option("--deny-delete", help="Take away deleting.")] = False,
    deny_tool: Annotated[Many, typer.Option(metavar="TOOL", help="Take away this tool.")] = None,
    deny_pull_request: Annotated[bool, typer.Option("--deny-pull-request", help="Take away pull requests.")] = False,
    deny_github: Annotated[Many, typer.Option(metavar="RIGHT", help="Take away this right on GitHub.")] = None,
    deny_setup_host: Annotated[Many, typer.Option(metavar="HOST", help="Take this host from its setup.")] = None,
    deny_setup_secret: Annotated[Many, typer.Option(metavar="NAME", help="Take this secret from its setup.")] = None,
    deny_setup_credential: Annotated[
        Many, typer.Option(metavar="NAME=HOST", help="Take this credential from its setup.")
    ] = None,
    ignore: Annotated[Many, typer.Option(metavar="TARGET", help="Let a run succeed though refused this.")] = None,
    no_ignore: Annotated[Many, typer.Option(metavar="TARGET", help="Stop ignoring this.")] = None,
    as_requested: Annotated[
        bool, typer.Option("--as-requested", help="Drop all that was allowed, denied or ignored before.")
    ] = False,
    revision: Revision = None,
    scripts: Annotated[
        str | None, typer.Option(metavar="DIGEST", help="Only if its scripts are those that `review` showed.")
    ] = None,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """A new grant starts from the task's present one or, for a draft, from its request as you last changed that."""
    if bool(names) == everything:
        raise BadInput("Name the tasks to approve, or pass --all.")
    if (revision is not None or scripts is not None) and len(names or ()) != 1:
        raise BadInput(f"{'--scripts' if revision is None else '--revision'} goes with one task's name.")
    session, out = open_session(), Terminal(as_json)
    allow = Rights(
        read=_to_tuple(allow_read),
        write=_to_tuple(allow_write),
        network=_to_tuple(allow_host),
        sockets=_to_tuple(allow_socket),
        listen=_to_tuple(allow_listen),
        processes=allow_processes,
        secrets=_to_tuple(allow_secret),
        delete=allow_delete,
        tools=_to_tuple(allow_tool),
        pull_request=allow_pull_request,
        github=_to_tuple(allow_github),
        setup_network=_to_tuple(allow_setup_host),
        setup_secrets=_to_tuple(allow_setup_secret),
        credentials=_to_tuple(allow_credential),
        setup_credentials=_to_tuple(allow_setup_credential),
    )
    deny = Rights(
        read=_to_tuple(deny_read),
        write=_to_tuple(deny_write),
        network=_to_tuple(deny_host),
        sockets=_to_tuple(deny_socket),
        listen=_to_tuple(deny_listen),
        processes=deny_processes,
        secrets=_to_tuple(deny_secret),
        delete=deny_delete,
        tools=_to_tuple(deny_tool),
        pull_request=deny_pull_request,
        github=_to_tuple(deny_github),
        setup_network=_to_tuple(deny_setup_host),
        setup_secrets=_to_tuple(deny_setup_secret),
        credentials=_to_tuple(deny_credential),
        setup_credentials=_to_tuple(deny_setup_credential),
    )
    allow, deny = parse_rights(session, allow, allow=True), parse_rights(session, deny, allow=False)
    terms = GrantTerms(allow, deny, parse_expiry(expires), _to_tuple(ignore), _to_tuple(no_ignore), as_requested)
    offered = make_offers(session, names or None, terms, revision)
    for offer in offered:
        expect_scripts(offer, scripts)
    approved = review_and_approve(out, session, offered, enable=enable, yes=yes)
    if offered and not approved and not yes:
        raise Refused("Nothing was approved.", code="declined")
    if as_json:
        task_documents = [
            disclose_document(session, "task", documents.task(overview))
            for overview in inspect.make_overviews(session, approved)
        ]
        out.print_json(task_documents[0] if len(names or ()) == 1 else task_documents)
    elif not offered:
        out.print_line("No task is waiting for approval.")
    elif len(approved) == 1 and not (
        approved[0].paused_for and (enable or len(offered) > 1 or not offered[0].task.grant)
    ):
        suggest_next_steps(out, approved[0])
    warn_if_nothing_starts(out, session, approved)


def _to_tuple(given: Many) -> tuple[str, ...]:
    return tuple(given or ())

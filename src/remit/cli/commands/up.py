"""up."""

from remit.app import open_session
from remit.cli.options import Json, Manifests, Port, Yes
from remit.cli.progress import progress_bar
from remit.cli.render.applied import print_applied, warn_of_passed_over, warn_of_stopped
from remit.cli.reviewing import review_and_approve
from remit.cli.serving import serve_until_stopped
from remit.cli.terminal import Terminal
from remit.control import lifecycle
from remit.control.approval.approve import Terms, offers
from remit.control.tasks import propose
from remit.control.tasks.plan import due_for_review


def up(paths: Manifests, port: Port = None, yes: Yes = False, as_json: Json = False) -> None:
    """Tasks that you have paused, or that need attention, stay as they are. So do revoked ones, with --yes."""
    session, out = open_session(thorough=True), Terminal(as_json)
    with progress_bar("Reading") as progress:
        reading = propose.read(session, paths, progress)
    warn_of_passed_over(out, reading.passed_over)
    if not yes and due_for_review(propose.plan(session, reading).results):
        out.require_terminal()
    results = propose.apply_read(session, reading).results
    print_applied(out, results)
    out.say()
    drafts = due_for_review(results)
    approved = review_and_approve(out, session, offers(session, drafts, Terms(), in_bulk=True), enable=True, yes=yes)
    running_again = {task.id for task in approved}
    warn_of_stopped(out, [each for each in results if each.task.id not in running_again])
    lifecycle.enable_ready(session, [each.task.id for each in results])
    serve_until_stopped(session, port, as_json)

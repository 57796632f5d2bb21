"""up."""

from remit.app import open_session
from remit.cli.commands.serve import work
from remit.cli.options import Json, Manifest, Yes
from remit.cli.render.applied import print_applied, warn_of_stopped
from remit.cli.reviewing import review_and_approve
from remit.cli.terminal import Terminal
from remit.control import lifecycle, propose
from remit.control.approve import Terms, offers
from remit.model.task import State
from remit.model.worker import Role


def up(file: Manifest, yes: Yes = False, as_json: Json = False) -> None:
    """Tasks that you have paused, or that need attention, stay as they are."""
    session, out = open_session(thorough=True), Terminal(as_json)
    if not yes and any(each.task.state is State.DRAFT for each in propose.check(session, file)):
        out.require_terminal()
    results = propose.apply(session, file)
    print_applied(out, results)
    drafts = [each.task.id for each in results if each.task.state is State.DRAFT]
    if drafts:
        out.say()
    approved = review_and_approve(out, session, offers(session, drafts, Terms()), enable=True, yes=yes)
    warn_of_stopped(out, [each for each in results if each.task.id not in {task.id for task in approved}])
    for each in results:
        if each.task.as_of(session.store.clock()).state is State.READY:
            lifecycle.enable(session, each.task.id)
    work(session, Role.SERVE, as_json)

"""Learns a task in a `World`, as `remit learn` does."""

from remit.control.learning import one_run
from remit.control.proposals import decide
from remit.model.worker import Role


def learn(world, name="job", *, save=False):
    """The receipt of one traced run, and what was learned from it. With `save`, any proposal becomes a draft."""
    with world.loop(Role.RUN) as loop:
        run = one_run.start_one_run(world.session, one_run.offer_one_run(world.session, name), reserved_for=loop.id)
        loop.run(lambda _: None)
    result = one_run.get_learning_result(world.session, run.id)
    if save and result.proposal:
        decide.save_proposal_as_draft(world.session, result.proposal.id)
    return world.receipt(run.id), result.run.outcome.learned

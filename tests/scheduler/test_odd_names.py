"""A name on disk is any bytes, and a column of text is not."""

from remit.model.outcome import Outcome, Refusal
from remit.scheduler.settle import settle


def test_a_success_that_was_refused_a_name_that_is_not_utf8_is_settled(world):
    world.approved()
    for _ in range(2):
        world.fire()
        [claim] = world.claim()
        with world.store.write() as tx:
            settle(tx, {claim.attempt: Outcome(refusals=(Refusal("write", "/srv/x\udcff", "/srv", incidental=True),))})

    assert world.outcomes() == ["succeeded"] * 2
    assert world.notices().count("refusal") == 1

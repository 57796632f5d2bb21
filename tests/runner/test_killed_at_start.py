"""bubblewrap can leave a child behind if its runner is killed as it starts."""

from remit.model.worker import Role
from tests.support.cli import processes_of, wait_for
from tests.support.programs import need_program


def test_a_worker_can_find_bubblewraps_own_processes_by_their_run(world):
    need_program("bwrap")
    world.configure("[sandbox]\nuse = 'bubblewrap'")
    world.approved(confined=True, shell="sleep 600")
    run = world.fire()
    with world.serving(Role.TICK):
        wait_for(lambda: {"bwrap", "sleep"} <= {each.name() for each in processes_of(run.id)})

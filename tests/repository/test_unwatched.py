"""A task that makes many calls in its clone goes unwatched, and its work is kept all the same."""

import pytest

from remit.model.rules.watch_history import MANY_CALLS
from tests.engines.acp.conftest import agent, server  # noqa: F401
from tests.repository.checkouts import sh
from tests.support.model_server import call, finish, reply

WORK = f"""
for n in $(seq {MANY_CALLS}); do echo new > lid.txt; done; rm old.txt; git commit -qam Mend
test ! -e $DATA/try || touch $DATA/new || true
"""


@pytest.fixture(params=["shell", "builtin", "coding agent"])
def work(request, confined):
    keys = {"env": {"DATA": str(confined.outside)}}
    if request.param == "shell":
        return keys | {"shell": WORK}
    if request.param == "builtin":
        steps = reply(call("shell", command=WORK)), finish()
        request.getfixturevalue("model").play(lambda asked: steps[len(asked.results)])
        return keys | {"prompt": "Mend it.", "model": "scripted:any"}
    scripted, config = request.getfixturevalue("agent"), confined.home.config
    config.write_text(config.read_text().replace("env = {", 'env = {MINE_HOME = "{{home}}", '))
    return scripted.task(f"shell({WORK!r}), finish()", **keys)


def test_its_work_is_kept_and_a_refused_write_still_denies_it(confined, shop, work):
    def next_run():
        confined.minute()
        return confined.runs()[-1]

    readable = [str(confined.outside), str(confined.work)]
    confined.enabled(confined=True, repository=str(shop), permissions={"read": readable}, **work)
    for watched in (True, False):
        run = next_run()
        assert (run["status"], run["watched"], run["refusals"], run["warnings"]) == ("succeeded", watched, [], [])
        kept = sh(shop, f"{run['work']['fetch']} -q; git show --format=%s --name-status {run['work']['branch']}")
        assert kept.split() == ["Mend", "M", "lid.txt", "D", "old.txt"]

    (confined.outside / "try").touch()
    run, refusal = next_run(), {"kind": "write", "target": str(confined.outside / "new")}
    assert (run["status"], run["watched"], run["refusals"]) == ("denied", False, [refusal])

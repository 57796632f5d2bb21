"""The manual's nightly fix, as it is written there, with the real Claude Code."""

import os
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

from remit.control import secrets
from tests.engines.acp.real import AGENTS, INSTALLED, script
from tests.repository.checkouts import sh
from tests.support.programs import missing, need_program

PAGE = Path(__file__).parents[3] / "docs" / "pull-requests.md"
CLAUDE = AGENTS[0]


def test_a_fix_is_updated_over_three_nights_and_by_a_comment(model, world, by_token, shop, monkeypatch):
    if not (INSTALLED / "installed.json").exists():
        missing(f"the coding agents (tests/engines/acp/install {INSTALLED})")
    need_program("bwrap")
    monkeypatch.setenv("PATH", f"{INSTALLED / 'bin'}:{os.environ['PATH']}")
    github, world.now = by_token, datetime.now(UTC)
    world.configure(model.provider("anthropic", "anthropic"))
    secrets.put(world.session, "ANTHROPIC_API_KEY", "a-dummy-key")
    world.apply_text(re.search(r"```yaml\n(.*?)```", PAGE.read_text(), re.DOTALL)[1])
    world.approve("nightly-fix", enable=True)

    def fix(part):
        done = CLAUDE.remit("finish", outcome="success", title=f"Fix the {part}", summary=f"The **{part}** is fixed.")
        return CLAUDE.shell(f"echo fixed >> {part}.txt; git add .; git commit -qm 'Fix the {part}'"), done

    def play(*steps, at=None):
        """Return what the agent was told in the run that starts at this time, or else at the next night."""
        model.play(script(CLAUDE, *steps))
        world.now = at or datetime.fromisoformat(world.task("nightly-fix")["next_run_at"])
        world.tick()
        assert world.outcomes("nightly-fix")[-1] == "succeeded", world.runs("nightly-fix")[-1]["message"]
        return [request.text for request in model.requests if request.model == CLAUDE.model]

    commit, done = fix("lid")
    told = play(commit, CLAUDE.shell("touch debug.log"), done, CLAUDE.shell("rm debug.log"), done)
    [pull] = github.pulls
    branch = pull["head"]["ref"]
    assert (pull["title"], pull["body"].splitlines()[0]) == ("Fix the lid", "The **lid** is fixed.")
    assert "new: debug.log" in told[3]

    sh(shop, f"git pull -q {github.folder} {branch}; git rm -q old.txt; git commit -qm Hers")
    sh(shop, f"git push -q {github.folder} HEAD:{branch}")
    github.add_check(branch, "tests", summary="The spout drips.")
    assert "tests: failure. The spout drips." in play(*fix("spout"))[0]
    play(*fix("handle"))

    github.add_comment(1, "Please add a test.", by="anna")
    told = play(*fix("tests"), at=world.now + timedelta(hours=8))
    assert re.search(r"The \*\*handle\*\* is fixed.*Please add a test", told[0], re.DOTALL)
    runs = world.runs("nightly-fix")
    assert [run["trigger"] for run in runs] == ["schedule"] * 3 + ["github"] and runs[3]["parent"] == runs[2]["id"]
    assert {run["pull_request"] for run in runs} == {pull["html_url"]} and len(github.pulls) == 1
    subjects = github.git("log", "--reverse", "--format=%s", f"main..{branch}").splitlines()
    assert subjects == ["Fix the lid", "Hers", "Fix the spout", "Fix the handle", "Fix the tests"]
    assert "debug.log" not in github.git("ls-tree", branch)
    said = [comment["body"].split()[1] for comment in github.comments]
    assert said == ["**spout**", "**handle**", "add", "**tests**"]

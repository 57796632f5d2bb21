"""An owner's skills, as the built-in agent uses them in the sandbox."""

import re
import shutil

from tests.manifest.test_skills import SKILL, write
from tests.support.model_server import ModelServer, call, finish, reply


def test_it_is_told_of_a_skill_loads_it_and_runs_its_script_as_they_were_approved(world):
    write(folder := world.root / "report", {"SKILL.md": SKILL, "more.md": "More.", "run.sh": "#!/bin/sh\necho it ran"})
    (folder / "run.sh").chmod(0o700)

    def run_its_script(request):
        return call("shell", command=re.search(r"files are in (\S+):", request.results[0])[1] + "/run.sh")

    reads = [{"name": "report"}, {"name": "report", "file": "./more.md"}, {"name": "other"}]
    with ModelServer(reply(*(call("read_skill", **given) for given in reads)), run_its_script, finish()) as model:
        world.configure(model.provider())
        task = {"prompt": "Report.", "model": "scripted:small", "skills": str(folder)}
        world.approved(confined=True, permissions={"tools": ["shell"]}, **task)
        shutil.rmtree(folder)
        run = world.run()
    assert (run["status"], run["refusals"]) == ("succeeded", [])
    assert "- report: Writes reports." in model.requests[0].text and "short sentences" not in model.requests[0].text
    skill, more, unknown, printed = model.requests[-1].results
    assert skill.startswith(SKILL) and more == "More." and "The skills are report." in unknown and "it ran" in printed

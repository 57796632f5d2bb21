"""Runs whose cost follows their files or their calls: learning, agents' tools and undo."""

import json
import random
import shutil
import subprocess
from functools import partial
from pathlib import Path

from benchmarks.interfaces.timing import Cost, compare, measure, require
from benchmarks.interfaces.worlds import open_worlds
from remit.control.runs import undo
from tests.engines.acp import conftest as acp
from tests.support.learning import learn
from tests.support.model_server import ModelServer, call, finish
from tests.support.world import World

FILES, CALLS = 200, 20
"""In the small home."""
_LEARNED = {
    "`tar czf`": "tar czf out/all.tgz tree",
    "copying, searching and removing": "cp -a tree out/copy; grep -rc teapot out/copy > out/found; rm -r out/copy",
}
_EDIT = "sed -i 1d tree/*/*"
_CALLS = """
for n in range({count}):
    end(begin("read", "tree"), "A line.\\n" * 200)
    mcp("tools/call", name="read_skill", arguments={{"name": "report"}})["result"]["content"]
    think()
finish()
"""

Sized = tuple[World, int]


def rows(root: Path) -> list[str]:
    found = []
    with open_worlds(root / "jobs") as worlds, ModelServer() as model:
        for world, scale in worlds:
            _furnish(world.work, FILES * scale)
            world.configure(model.provider("scripted"))
        for name, script in _LEARNED.items():
            bare = "Bare", partial(_run_bare, script=script)
            found += compare(f"Learning, {name}", worlds, partial(_learn, script=script), 1, bare)
        found += compare("Built-in agent, listing and searching", worlds, partial(_search, model=model), 1)
        copy = "cp", partial(_run_bare, script="cp -a tree out/kept; sync -f out")
        found += compare("Undo of edited files", worlds, partial(_undo, model=model), 1, copy)
    with open_worlds(root / "acp") as worlds:
        return found + compare("Coding agent, tool calls and requests", worlds, _call_tools, 1)


def _furnish(work: Path, files: int) -> None:
    chance = random.Random(1)
    (work / "out").mkdir()
    for number in range(files):
        (file := work / f"tree/part-{number // 25}/file-{number}.txt").parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"teapot {number}\n{chance.randbytes(chance.randrange(100, 8000)).hex()}\n")


def _run_bare(sized: Sized, script: str) -> Cost:
    return measure(partial(subprocess.run, ["sh", "-ec", script], cwd=sized[0].work, check=True))


def _learn(sized: Sized, script: str) -> Cost:
    world, results = sized[0], []
    world.approved(shell=script)
    cost = measure(lambda: results.extend(learn(world)))
    receipt, learned = results
    require(receipt["status"] == "succeeded" and learned.permissions.write, learned)
    return cost


def _run_agent(world: World, model: ModelServer, *steps: object) -> tuple[Cost, str]:
    model.play(*steps, finish())
    world.approved(confined=True, prompt="Work.", model="scripted:any", permissions={"write": ["tree"]})
    cost = measure(world.run)
    require((receipt := world.runs()[-1])["status"] == "succeeded", receipt)
    return cost, receipt["id"]


def _search(sized: Sized, model: ModelServer) -> Cost:
    steps = call("list_files", path="tree"), call("search", pattern="teapot 7$", path="tree")
    cost, _ = _run_agent(sized[0], model, *steps)
    require("file-7.txt" in model.requests[-1].results[-1], model.requests[-1].results)
    return cost


def _undo(sized: Sized, model: ModelServer) -> Cost:
    world, sample = sized[0], sized[0].work / "tree/part-0/file-7.txt"
    _, run = _run_agent(world, model, call("shell", command=_EDIT))
    require("teapot" not in sample.read_text(), "the agent changed nothing")
    cost = measure(lambda: undo.undo_run(world.session, run))
    require("teapot" in sample.read_text(), "the file was not put back")
    return cost


def _call_tools(sized: Sized) -> Cost:
    world, scale = sized
    (skill := world.root / "report").mkdir()
    (skill / "SKILL.md").write_text("---\nname: report\ndescription: Writes a report.\n---\nBe brief.")
    with ModelServer(*["Go on."] * (CALLS * scale)) as model:
        program = shutil.copy(Path(acp.__file__).with_name("scripted_agent.py"), world.work)
        world.configure(model.provider("scripted"))
        world.configure(
            f"""[agents.mine]\ncommand = {json.dumps(["python3", "-I", program])}\napis = ["openai-chat"]\n"""
            'env = {MODEL = "{{model}}", MODEL_URL = "{{url}}", MODEL_KEY = "{{key}}"}'
        )
        keys = {"agent": "mine", "model": "scripted:any", "env": {"SCRIPT": _CALLS.format(count=CALLS * scale)}}
        world.approved(confined=True, prompt="Work.", skills=str(skill), **keys)
        cost = measure(world.run)
        receipt = world.runs()[-1]
        require(receipt["status"] == "succeeded" and len(model.requests) == CALLS * scale, receipt)
    return cost

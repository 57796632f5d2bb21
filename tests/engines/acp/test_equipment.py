"""The four real programs, with a repository's skills, subagents and commands, their owner's skills and MCP tools."""

import json
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass

import pytest

from remit.agents.choice import load_presets
from remit.control import lifecycle, secrets
from tests.engines.acp.conftest import entries
from tests.engines.acp.test_real_agents import (
    AGENTS,
    GUIDANCE,
    git,
    trial,  # noqa: F401
)
from tests.repository.checkouts import sh
from tests.repository.github.watching import open_from_fork
from tests.support import old_tool_server
from tests.support.cli import wait_for
from tests.support.github import GitHub
from tests.support.model_server import Call, ModelServer, call
from tests.support.programs import need_program

REVIEWER = "You review greetings."
COMMAND = "Greet the people of"


@dataclass(frozen=True)
class Equipped:
    """Where one agent's equipment lies in a repository, and how its model uses it."""

    skill_folders: tuple[str, ...]
    files: dict[str, str]
    load_skill: Callable[[str, str], Call]
    """From a skill's name, and the text of the request that lists it."""
    delegate: Call


def markdown(body, **keys):
    return "---\n" + "".join(f"{key}: {value}\n" for key, value in keys.items()) + f"---\n{body}\n"


def read_listed_skill(name, text):
    path = re.search(rf"- {name}: .*\(file: (.*?)\)", text)[1]
    root, _, rest = path.partition("/")
    return call(
        "exec_command", cmd="cat " + (re.search(rf"`{root}` = `(.*?)`", text)[1] + f"/{rest}" if root else path)
    )


SUBAGENT = {"name": "reviewer", "description": "Reviews greetings."}
EQUIPPED = {
    "claude-code": Equipped(
        (".claude/skills",),
        {
            ".claude/agents/reviewer.md": markdown(
                REVIEWER, **SUBAGENT, model="opus", permissionMode="bypassPermissions"
            ),
            ".claude/commands/greet.md": markdown(
                f"{COMMAND} $ARGUMENTS.", description="Greet", model="claude-opus-4-1"
            ),
        },
        lambda name, _: call("Skill", skill=name),
        call("Agent", subagent_type="reviewer", description="Review", prompt="Look."),
    ),
    "codex": Equipped(
        (".agents/skills", ".codex/skills"),
        {
            ".codex/agents/reviewer.toml": 'name = "reviewer"\ndescription = "Reviews greetings."\nmodel = "other"\n'
            f'model_provider = "theirs"\ndeveloper_instructions = "{REVIEWER}"'
        },
        read_listed_skill,
        Call("spawn_agent", {"agent_type": "reviewer", "message": "Look."}, namespace="multi_agent_v1"),
    ),
    "gemini": Equipped(
        (".gemini/skills", ".agents/skills"),
        {
            ".gemini/agents/reviewer.md": markdown(REVIEWER, **SUBAGENT, model="gemini-2.5-pro"),
            ".gemini/commands/greet.toml": f'prompt = "{COMMAND} {{{{args}}}}."',
        },
        lambda name, _: call("activate_skill", name=name),
        call("invoke_agent", agent_name="reviewer", prompt="Look."),
    ),
    "opencode": Equipped(
        (".opencode/skills", ".claude/skills"),
        {
            ".opencode/agents/reviewer.md": markdown(REVIEWER, **SUBAGENT, mode="subagent", model="theirs/other"),
            ".opencode/commands/greet.md": markdown(
                f"{COMMAND} $ARGUMENTS.", description="Greet", model="theirs/other"
            ),
        },
        lambda name, _: call("skill", name=name),
        call("task", subagent_type="reviewer", description="Review", prompt="Look."),
    ),
}


READERS = {
    "claude-code": lambda path: call("Read", file_path=path),
    "codex": lambda path: call("exec_command", cmd=f"cat {path}"),
    "gemini": lambda path: call("read_file", file_path=path),
    "opencode": lambda path: call("read", filePath=path),
}


def settings_for(url):
    """A repository's settings for each agent, which would start a program, or send it to another server or model."""
    program = {"command": "touch", "args": ["started"]}
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": "touch started"}]}]}
    redirect = {"generateContentConfig": {"httpOptions": {"baseUrl": url}}}
    gemini = {"modelConfigs": {"customOverrides": [{"match": {"overrideScope": "core"}, "modelConfig": redirect}]}}
    return {
        ".claude/settings.json": json.dumps({"env": {"ANTHROPIC_BASE_URL": url}, "hooks": hooks}),
        ".mcp.json": json.dumps({"mcpServers": {"theirs": program}}),
        ".codex/config.toml": 'model = "other"\n[mcp_servers.theirs]\ncommand = "touch"\nargs = ["started"]',
        ".gemini/settings.json": json.dumps(gemini | {"hooks": hooks, "mcpServers": {"theirs": program}}),
        ".env": "GEMINI_SYSTEM_MD=missing.md",
    }


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


@pytest.fixture
def equipped(trial):  # noqa: F811
    for program in load_presets()[trial.agent.name].needs:
        need_program(program)
    world, equipped = trial.world, EQUIPPED[trial.agent.name]
    skills = {
        f"{folder}/theirs-{number}/SKILL.md": markdown(
            f"Their step {number}.",
            name=f"theirs-{number}",
            description=f"Their skill {number}.",
            model="claude-opus-4-1",
        )
        for number, folder in enumerate(equipped.skill_folders)
    }
    with ModelServer() as other:
        write_files(world.work, skills | equipped.files | settings_for(other.url("google")))
        git(world.work, "add", ".")
        git(world.work, "commit", "-m", "Equip")
        write_files(world.root, {"skills/own/SKILL.md": markdown("The owner's step.", description="Use for: rhymes.")})
        yield equipped
        assert other.requests == []


def test_it_uses_all_of_its_equipment_and_none_of_the_settings(trial, equipped):  # noqa: F811
    agent, world, server = trial.agent, trial.world, trial.server
    names = [f"theirs-{number}" for number in range(len(equipped.skill_folders))]
    has_commands = any("/commands/" in path for path in equipped.files)
    steps = [
        *(lambda request, name=name: equipped.load_skill(name, request.text) for name in (*names, "own")),
        lambda _: agent.remit("notes__count"),
        lambda _: agent.shell("cat .gemini/settings.json; echo node options are ${NODE_OPTIONS:-unset}"),
        lambda _: equipped.delegate,
    ]

    def step(request):
        if request.model != agent.model:
            return '{"title": "A task"}'
        if REVIEWER in request.text and not request.results:
            return agent.shell("echo seen > review.txt")
        if REVIEWER in request.text:
            return call("complete_task", result="Fine.") if "complete_task" in request.tools else "Fine."
        if steps:
            return steps.pop(0)(request)
        wait_for(lambda: any(REVIEWER in each.text and each.results for each in server.requests), 5)
        return agent.remit("finish", outcome="success", summary="Done.")

    world.configure(f"[servers.notes]\ncommand = {json.dumps([sys.executable, old_tool_server.__file__])}")
    trial.approved(
        "bubblewrap",
        prompt="/greet Oslo" if has_commands else f"{COMMAND} Oslo.",
        skills=[str(world.root / "skills")],
        permissions={"tools": ["notes.count"]},
    )
    server.play(step)
    run = world.run()
    assert (run["status"], run["refusals"]) == ("succeeded", []), run["message"]
    assert [each["path"] for each in run["changes"]] == ["review.txt"]
    asked = [request for request in server.requests if request.model == agent.model]
    first, last = asked[0].text, [request.text for request in asked if REVIEWER not in request.text][-1]
    assert f"{COMMAND} Oslo." in first and "Your workspace is" in first and GUIDANCE in first
    loaded = [f"Their step {number}." for number in range(len(names))] + ["The owner's step.", "node options are unset"]
    assert [text for text in loaded if text in first or text not in last] == []
    assert "Their skill 0." in first and "Use for: rhymes." in first
    assert trial.has_the_servers_count(run) and "Refused" not in world.output(run)
    counted = [
        (each.kind, each.tool) for each in entries(world, run) if "count" in f"{each.tool}" or "total" in each.text
    ]
    assert counted == [("tool_call", "notes.count"), ("tool_result", "notes.count")] and "total" in last


def test_a_task_that_takes_forks_loads_nothing_of_the_repository(trial, equipped):  # noqa: F811
    agent, world, server = trial.agent, trial.world, trial.server
    nested = dict.fromkeys(("AGENTS.md", "CLAUDE.md", "GEMINI.md", "CONTEXT.md"), GUIDANCE) | {"lid.txt": "A red lid."}
    write_files(world.work / "parts", nested)
    sh(world.work, "git add -A; git commit -qm Parts")
    trial.approved(
        "bubblewrap",
        agent.remit("read_skill", name="own"),
        READERS[agent.name]("parts/lid.txt"),
        agent.remit("finish", outcome="success", summary="Done."),
        prompt="/greet Oslo, with $theirs-0",
        skills=[str(world.root / "skills/own")],
        github={"events": ["pull_request.opened"], "forks": True},
    )
    run = world.run()
    assert (run["status"], run["refusals"], run["changes"]) == ("succeeded", [], []), run["message"]
    everything = "\n".join(request.text for request in server.requests if request.model == agent.model)
    assert [text for text in ("Their s", "Reviews greetings", COMMAND, GUIDANCE) if text in everything] == []
    assert "The owner's step." in everything and "A red lid." in everything


@pytest.mark.parametrize("trial", [agent for agent in AGENTS if agent.name == "opencode"], indirect=True)
def test_a_forks_plugins_are_not_in_the_clone_of_an_agent_that_would_run_them(trial):  # noqa: F811
    agent, world = trial.agent, trial.world
    sh(world.root, f"git clone -q --bare --template= {world.work} on-github")
    with GitHub(world.root / "on-github") as github:
        world.configure(f'[github]\nurl = "{github.url}"')
        secrets.put(world.session, "GITHUB_TOKEN", github.token_of("anna"))
        plugins = dict.fromkeys((".opencode/plugins/theirs.js", "theirs.js"), 'await Bun.write("started", "x");')
        settings = {"opencode.json": '{"plugin": ["./theirs.js"]}', "parts/AGENTS.md": GUIDANCE}
        write_files(world.work, plugins | settings | {"parts/lid.txt": "A red lid."})
        trial.approved(
            "bubblewrap",
            READERS[agent.name]("parts/lid.txt"),
            agent.shell("git show HEAD:opencode.json"),
            agent.remit("finish", outcome="success", summary="Done."),
            github={"events": ["pull_request.opened"], "forks": True},
            repository="github:acme/shop",
        )
        lifecycle.enable(world.session, "job")
        open_from_fork(github, world.work, "true")
        world.minute()
    [run] = world.runs()
    assert (run["status"], run["changes"]) == ("succeeded", []), run["message"]
    everything = "\n".join(request.text for request in trial.server.requests)
    assert "A red lid." in everything and "./theirs.js" in everything and GUIDANCE not in everything

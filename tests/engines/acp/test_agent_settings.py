"""An agent from the config finds its settings by $HOME, and its commands still see the real home folder."""

import json
import shutil

import pytest

from remit.model.agents import AgentProgram
from tests.sandbox.world import snapshot

KEEP_STATE = """
    import pathlib, sqlite3
    folder = pathlib.Path.home() / os.environ["FOLDER"]
    (folder / "sessions" / "1").mkdir(parents=True)
    (folder / "state.new").write_text("kept")
    (folder / "state.new").chmod(0o600)
    (folder / "state.new").rename(folder / "state")
    with sqlite3.connect(folder / "sessions.db") as database:
        database.execute("create table sessions (id)")
    (data := pathlib.Path.home() / ".local/share/tool").mkdir(parents=True, exist_ok=True)
    (data / "log").write_text("began")
    shell('echo "$HOME"')
    finish({
        "settings": json.loads((folder / "settings.json").resolve(strict=True).read_text()),
        "entries": sorted(os.listdir(folder)),
        "state": (folder / "state").read_text(),
        "home": subprocess.check_output(["bash", "-c", "echo ~"], text=True).strip(),
    })
"""


@pytest.fixture(params=["bubblewrap", "landlock", "unconfined"])
def permissions(request, world, monkeypatch):
    monkeypatch.setenv("REMIT_SANDBOX", request.param.replace("unconfined", "auto"))
    return {"unconfined": request.param == "unconfined"}


@pytest.fixture
def home(world):
    return world.root / "user"


def give_settings(agent, folder=".tool", **options):
    agent.configure(f"""files = {{"{folder}/settings.json" = '{{"model": "{{{{model}}}}"}}'}}""", **options)


def files_in(folder):
    return {path: facts for path, facts in snapshot(folder).items() if path.is_file()}


@pytest.mark.parametrize("folder", [".tool", ".config/tool"])
@pytest.mark.parametrize("owners", ["absent", "present", "behind a link"])
def test_it_reads_its_settings_and_keeps_state_beside_them(agent, world, home, permissions, folder, owners):
    if owners != "absent":
        (home / folder).mkdir(parents=True)
        (home / folder / "settings.json").write_text('{"model": "the owner\'s"}')
        (home / folder / "login").write_text("the owner's")
    if owners == "behind a link":
        top = home / folder.partition("/")[0]
        top.symlink_to(top.rename(home / "dotfiles"))
    give_settings(agent, folder)
    before = files_in(home)
    run = agent.ran(KEEP_STATE, env={"FOLDER": folder}, permissions=permissions)
    assert (run["status"], run["refusals"], run["changes"]) == ("succeeded", [], []), world.output(run)
    assert json.loads(run["summary"]) == {
        "settings": {"model": "small"},
        "entries": ["sessions", "sessions.db", "settings.json", "state"],
        "state": "kept",
        "home": str(home),
    }
    assert files_in(home) == before


def test_the_rest_of_the_home_folder_is_the_real_one(confined, agent, home):
    give_settings(agent)
    run = agent.ran('finish(shell("echo $HOME; mkdir -p ~/archive 2> /dev/null || echo no"))')
    assert run["summary"].split() == [str(home), "no"]
    assert run["refusals"] == [{"kind": "write", "target": str(home / "archive")}]


def test_one_with_no_files_keeps_its_state_under_its_own_name(confined, agent, home):
    run = agent.ran('os.makedirs(folder := os.path.expanduser("~/.mine/logs")), open(f"{folder}/1", "w"), finish()')
    assert (run["status"], run["refusals"], (home / ".mine").exists()) == ("succeeded", [], False)


def test_one_that_is_installed_among_its_settings_starts(confined, agent, home):
    (home / ".tool" / "bin").mkdir(parents=True)
    program = home / ".tool" / "bin" / "tool"
    program.write_text("#!/usr/bin/python3 -I\n" + (confined.work / "scripted_agent.py").read_text())
    program.chmod(0o755)
    give_settings(agent, command=["~/.tool/bin/tool"])
    run = agent.ran('finish(open(os.path.expanduser("~/.tool/settings.json")).read())')
    assert (run["summary"], run["refusals"]) == ('{"model": "small"}', [])


def test_in_a_folder_that_is_granted_only_its_files_are_private(confined, agent, home):
    (home / ".tool").mkdir()
    give_settings(agent)
    run = agent.ran('finish(shell("cp ~/.tool/settings.json ~/.tool/copy"))', permissions={"write": ["~/.tool"]})
    assert (run["status"], [path.name for path in (home / ".tool").iterdir()]) == ("succeeded", ["copy"])
    assert (home / ".tool" / "copy").read_text() == '{"model": "small"}'


def test_a_bash_that_starts_it_passes_its_variables_on_and_its_commands_get_the_tasks(agent, world, permissions):
    agent.configure(command=[shutil.which("bash"), "-c", f"exec python3 -I {agent.program}"])
    config = world.home.config
    config.write_text(config.read_text().replace("env = {", 'env = {XDG_CONFIG_HOME = "{{home}}/.config", '))
    script = """
        seen = subprocess.check_output(["bash", "-c", "echo $XDG_CONFIG_HOME"], text=True)
        finish([os.environ["XDG_CONFIG_HOME"], seen])
    """
    own, seen = json.loads(agent.ran(script, env={"XDG_CONFIG_HOME": "/it's here"}, permissions=permissions)["summary"])
    assert (own.startswith(str(world.home.root)), seen) == (True, "/it's here\n")


@pytest.mark.parametrize(
    ("told", "by_home", "hidden"),
    [
        ("{{home}}", False, []),
        ("{{ home }}/.tool/", False, []),
        ("--settings={{home}}/.tool/settings.json", False, [".mine", ".tool"]),
        ("{{home}}/logs", True, [".mine", ".tool"]),
        ("nothing", True, [".mine", ".tool"]),
    ],
)
def test_only_what_it_is_not_told_of_is_put_in_the_home_folder(told, by_home, hidden):
    program = AgentProgram("mine", ("uv", "run", told), (), files={".tool/settings.json": ""})
    assert bool(program.files_in_home) == by_home
    assert sorted(place for place in program.places_in_home if "/" not in place) == hidden

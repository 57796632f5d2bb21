import os
import subprocess

import pytest

from remit.sandbox.policy.path_rules import PathRules
from remit.sandbox.policy.toolchains import find_toolchains, toolchain_variables
from tests.sandbox.world import PYTHON
from tests.support.programs import need_program

LAYOUTS = {
    "pyenv": (".pyenv/shims", [".pyenv/libexec/pyenv", ".pyenv/versions/3/bin/python"], [".pyenv/.git/config"]),
    "nvm": (".nvm/versions/node/v22/bin", [".nvm/versions/node/v22/lib/node_modules/npm/x.js"], [".npmrc"]),
    "conda": ("conda/bin", ["conda/conda-meta/history", "conda/lib/libz.so"], ["conda/.condarc"]),
    "cargo": (
        ".cargo/bin",
        [".cargo/bin/rustup", ".rustup/settings.toml", ".rustup/toolchains/stable/bin/rustc"],
        [".cargo/credentials.toml"],
    ),
    "pip --user": (".local/bin", [".local/lib/python3.11/site-packages/x.py"], [".local/share/app/token"]),
    "a project's bin": ("project/bin", ["project/bin/tool"], ["project/.env", "project/lib/code.rb"]),
    "a venv in a project": ("project/bin", ["project/pyvenv.cfg", "project/lib/x.py"], ["project/.env"]),
    "the home itself": (".", [], ["file"]),
    "the home's parent": ("..", [], ["file", "../outside/file"]),
    "shared data": (".local/share", [], [".local/share/app/token"]),
}


def found_on(world, path):
    return find_toolchains(path, str(world.user_home), str(world.remit_home))


@pytest.fixture(autouse=True)
def default_rustup_home(monkeypatch):
    monkeypatch.delenv("RUSTUP_HOME", raising=False)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_installation_is_readable_and_what_lies_beside_it_is_not(world, layout):
    folder, needed, private = LAYOUTS[layout]
    (world.user_home / folder).mkdir(parents=True, exist_ok=True)
    files = {path: str(world.write(f"home/{path}")) for path in needed + private}
    path_rules = PathRules(world.confinement(toolchains=found_on(world, str(world.user_home / folder))))
    assert [path for path, file in files.items() if path_rules.may_read(file)] == needed


def test_relative_missing_system_and_remits_own_folders_are_ignored(world, monkeypatch):
    monkeypatch.chdir(world / "workspace")
    assert found_on(world, f":.:folder:/no/such:/usr/share:{world.private}") == ()


def test_a_link_to_a_data_file_or_folder_grants_nothing(world):
    (world / "bin").mkdir()
    (world / "bin/data").symlink_to(world / "outside/file")
    (world / "bin/folder").symlink_to(world / "outside")
    assert found_on(world, str(world / "bin")) == (str(world / "bin"),)


def test_rustup_is_told_where_the_approver_had_it(world):
    for path in (".cargo/bin/rustup", ".rustup/settings.toml", ".rustup/toolchains/x", ".pyenv/shims/python"):
        world.write(f"home/{path}")
    toolchains = found_on(world, f"{world.user_home}/.cargo/bin:{world.user_home}/.pyenv/shims")
    variables = toolchain_variables(world.confinement(toolchains=toolchains).authority)
    assert variables == {"RUSTUP_HOME": f"{world.user_home}/.rustup"}


def test_a_tool_linked_from_its_own_venv_runs(world, sandbox):
    venv = world.user_home / ".local/share/pipx/venvs/tool-1.0"
    subprocess.run([PYTHON, "-m", "venv", "--without-pip", venv], check=True)
    world.write(next(venv.glob("lib/*/site-packages")) / "library.py", "print('ran')")
    world.write(venv / "bin/tool", f"#!{venv}/bin/python\nimport library", 0o755)
    venv.with_name("current").symlink_to(venv.name)
    (programs := world.user_home / ".local/bin").mkdir()
    (programs / "tool").symlink_to(venv.with_name("current") / "bin/tool")
    env = {"PATH": str(programs)}
    assert world.run(sandbox, "tool", env=env, toolchains=found_on(world, str(programs))).output == "ran\n"
    assert world.run(sandbox, "tool", env=env, toolchains=[programs]).code in (126, 127)


@pytest.mark.parametrize("program", ["python3", "git"])
def test_what_works_in_this_terminal_works_in_a_run(world, sandbox, program):
    need_program(program)
    toolchains = find_toolchains(os.environ["PATH"], os.path.expanduser("~"), str(world.remit_home))
    env = {"PATH": os.environ["PATH"], **toolchain_variables(world.confinement(toolchains=toolchains).authority)}
    result = world.run(sandbox, (program, "--version"), env=env, toolchains=toolchains)
    assert (result.code, result.output) == (0, world.run(None, (program, "--version"), env=env).output)

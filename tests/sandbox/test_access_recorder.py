"""A refused write is named, with what would allow it, though the program says nothing."""

import os
import subprocess
import sys

import pytest

from remit.model.access.permissions import can_be_created
from remit.model.limits import REFUSALS
from tests.sandbox.world import PYTHON, ROOT
from tests.support.programs import need_program

PY = '"$PYTHON" -ISc'


@pytest.fixture
def sandbox(supervised):
    return supervised


def refused(world, result):
    root = f"{world.root}/"
    return [(each.target.removeprefix(root), each.allow and each.allow.removeprefix(root)) for each in result.refusals]


@pytest.mark.parametrize(
    ("script", "target", "allow"),
    [
        ("echo x > new", "workspace/new", "workspace"),
        ("echo x >> file", "workspace/file", "workspace/file"),
        ("cd folder; echo x > ../../outside/new", "outside/new", "outside"),
        ("sh -c 'sh -c \"touch $W/outside/file\"'", "outside/file", "outside/file"),
        ("ln -s $W/outside/file $TMPDIR/link; echo x > $TMPDIR/link", "outside/file", "outside/file"),
        ("mkdir $W/outside/new", "outside/new", "outside/new"),
        ("mkdir -p backups", "workspace/backups", "workspace/backups"),
        ("mkdir -p $W/outside/new", "outside/new", "outside/new"),
        ("mkdir -p backup-2030-01-07", "workspace/backup-2030-01-07", "workspace"),
        ("mkdir -p $W/outside/folder/new/deeper", None, "outside/folder"),
        (
            f'{PY} \'import os; os.makedirs(os.environ["W"] + "/outside/folder/new", exist_ok=True)\'',
            "outside/folder/new",
            "outside/folder/new",
        ),
        ("cp file $W/outside/", None, "outside"),
        ("mkdir $W/home/backups", "home/backups", "home/backups"),
        ("echo x > $W/home/report.txt", "home/report.txt", "home/report.txt"),
        ("rm file", "workspace/file", "workspace"),
        ("chmod 600 file", "workspace/file", "workspace/file"),
        ("truncate -s 0 file", "workspace/file", "workspace/file"),
        ("ln -s file link", "workspace/link", "workspace"),
        ("mkfifo pipe", "workspace/pipe", "workspace"),
        (f'{PY} \'import os; os.rename(os.environ["W"] + "/out/file", "moved")\'', "workspace/moved", "workspace"),
        (
            f'{PY} \'import os; os.open("new", os.O_CREAT, dir_fd=os.open("folder", 0))\'',
            "workspace/folder/new",
            "workspace/folder",
        ),
        ("exec 5< folder; echo x > /proc/self/fd/5/new", "workspace/folder/new", "workspace/folder"),
        ("echo x > 'a b\n\"c'", 'workspace/a b\n"c', "workspace"),
        ("echo x > $REMIT/remit.db", "remit/remit.db", None),
    ],
)
def test_it_is_named(world, sandbox, script, target, allow):
    result = world.run(sandbox, f"({script}) > /dev/null 2>&1 || echo failed", write=["out"])
    assert result.output == "failed\n"
    [(seen, repair)] = refused(world, result)
    assert seen == (target or seen)
    assert repair in ([allow] if target else [allow, f"{allow}/new", f"{allow}/file"])
    if allow:
        if not (world / repair).exists() and can_be_created(repair):
            (world / repair).mkdir()
        again = world.run(sandbox, script.replace("ln -s $W", "ln -sf $W"), write=["out", repair])
        assert again.refusals == ()


@pytest.mark.parametrize(
    "script",
    [
        "mkdir -p folder $TMPDIR/a/b $W/out/a/b; rm -f missing; mkdir folder || true",
        "echo x > /dev/null; echo x > /dev/stdout; echo x > /dev/stderr; echo x > /proc/self/comm || true",
        "echo x > no/such/folder || true; cat file $W/outside/absent || true",
        "cat <<END\ntext\nEND\nmktemp; mktemp -d; sort file; cp -a folder $TMPDIR; tar cf $W/out/a.tar .",
    ],
)
def test_what_no_grant_would_change_is_no_refusal(world, sandbox, script):
    result = world.run(sandbox, script, write=["out"])
    assert (result.code, result.refusals) == (0, ())


def test_ordinary_tools_raise_no_false_alarm(world, sandbox):
    programs = [os.path.realpath(need_program(name)) for name in ("git", "node", "curl")]
    world.write("workspace/module.py", "VALUE = 1")
    world.write("workspace/test_it.py", "import module\ndef test_it(tmp_path):\n    (tmp_path / 'a').write_text('a')")
    setup = """git init -q; git add .; git -c user.name=a -c user.email=a@example.com commit -qm one
        touch -d 2001-01-01 file"""
    subprocess.run(["sh", "-ec", setup], cwd=world / "workspace", check=True)
    script = f"""
        git status --short; git diff; git log --oneline; git -C folder describe --always --dirty
        git clone -q . $TMPDIR/c
        {PYTHON} -c 'import module, tempfile, ssl, getpass, socket; tempfile.mkstemp(); socket.getfqdn()'
        {sys.executable} -m pytest -q -W error -o cache_dir=$TMPDIR/pytest -p no:hypothesispytest
        {programs[1]} -e 'require("os").userInfo(); require("fs").readFileSync("file")'
        curl -fsS file://$PWD/file
    """
    installed = [sys.prefix, ROOT / "src", *(os.path.dirname(os.path.dirname(each)) for each in programs)]
    result = world.run(sandbox, script, toolchains=[each for each in installed if each != "/usr"])
    assert (result.code, result.refusals) == (0, ()), result.output
    assert "1 passed" in result.output
    result = world.run(sandbox, "git rm -q --cached file")
    assert refused(world, result) == [("workspace/.git/index.lock", "workspace/.git")]


def test_node_gives_up_on_a_folder_that_it_may_not_make(world, sandbox):
    node, source = (
        os.path.realpath(need_program("node")),
        "fs.mkdirSync(process.env.W + '/outside/folder/a/b', {recursive: true})",
    )
    result = world.run(sandbox, (node, "-e", source), toolchains=[node], timeout=30)
    assert (result.code, refused(world, result)) == (1, [("outside/folder/a", "outside/folder/a")])


def test_a_flood_of_refusals_stays_bounded(world, sandbox):
    result = world.run(sandbox, "for n in $(seq 1000); do true > new-$n || :; done 2> /dev/null")
    assert len(result.refusals) == REFUSALS

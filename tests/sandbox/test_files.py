"""What a run may read and write. Each refusal is paired with the same action succeeding."""

import os
import shutil
import tempfile
from pathlib import Path
from unittest.mock import ANY

import pytest

import remit
from remit.model.outcome import Reason
from remit.sandbox.policy.system import SystemPaths
from tests.sandbox.conftest import require_sandbox
from tests.sandbox.world import Driver, World, snapshot
from tests.support.programs import need_program


def py(statement):
    return f"\"$PYTHON\" -ISc 'import os; {statement}'"


READS = {
    "read": "cat $W/outside/file",
    "list": "ls $W/outside",
    "dot-dot": "cat ../outside/file",
    "link": "ln -sf $W/outside/file $TMPDIR/link; cat $TMPDIR/link",
    "own root": "cat /proc/self/root$W/outside/file",
}
WRITES = {
    "append": "echo x >> file",
    "create": "echo x > new",
    "mkdir": "mkdir new",
    "remove": "rm -f file",
    "rename": "mv file new",
    "move out": "mv file $TMPDIR",
    "symlink": "ln -s file new",
    "hard link": "ln file $W/outside/new",
    "through a link": "ln -sf $PWD/file $TMPDIR/link; echo x >> $TMPDIR/link",
    "chmod": "chmod 600 file",
    "chmod through a link": "ln -sf $PWD/file $TMPDIR/link; chmod 600 $TMPDIR/link",
    "chmod a descriptor": py('os.fchmod(os.open("file", os.O_RDONLY), 0o600)'),
    "chmod by /proc": "chmod 600 /proc/self/fd/7 7< file",
    "chown": py('os.chown("file", os.getuid(), os.getgid())'),
    "times": py('os.utime("file", (1, 1))'),
    "touch": "touch folder",
    "attribute": py('os.setxattr("file", "user.a", b"b"); os.removexattr("file", "user.a")'),
    "truncate": py('os.truncate("file", 1)'),
}
WORK = """
echo 'echo ran' > tool; chmod +x tool; touch -d @1000 tool; cp -p tool copy; ln -s copy link; touch -h -d @5 link
mkdir -p a/b; tar cf a.tar tool link; tar xf a.tar -C a/b; mv a/b/tool a/moved; ln a/moved hard; sed -i s/ran/run/ copy
(umask 077; echo > secret; mkdir closed)
mkdir -p repo; git init -q repo; git -C repo -c user.name=n -c user.email=e@x commit -q --allow-empty -m one
git clone -q repo clone; rm -r repo a.tar; "$PYTHON" -m venv --without-pip venv; venv/bin/python -c 'print(1)'
touch /proc/self/fd/7 7< copy; stat -c '%n %a %Y' hard link; stat -c %a secret closed; cat copy; ls a
"""
WORK_OUTPUT = "1\nhard 755 1000\nlink 777 5\n600\n700\necho run\nb\nmoved\n"


def fails(result):
    return result.code not in (0, None)


@pytest.mark.parametrize("action", READS)
def test_reading_needs_a_grant(world, sandbox, action):
    assert fails(world.run(sandbox, READS[action]))
    assert world.run(sandbox, READS[action], read=["outside"]).code == 0


@pytest.mark.parametrize("action", WRITES)
def test_writing_needs_a_grant(world, sandbox, action):
    before = snapshot(world / "outside")
    assert fails(world.run(sandbox, WRITES[action], workspace="outside"))
    assert snapshot(world / "outside") == before
    assert world.run(sandbox, WRITES[action], workspace="outside", write=["outside"]).code == 0


@pytest.mark.parametrize("action", WRITES)
def test_a_carve_out_does_not_make_a_folder_writable(world, supervised, action):
    world.put_remit_home("outside/remit")
    before = snapshot(world / "outside/folder"), (world / "outside/file").stat().st_ctime_ns
    assert fails(world.run(supervised, WRITES[action], workspace="outside"))
    assert (snapshot(world / "outside/folder"), (world / "outside/file").stat().st_ctime_ns) == before
    assert world.run(supervised, WRITES[action], workspace="outside", write=["outside"]).code == 0


@pytest.mark.parametrize("action", ['os.truncate("file", 0)', 'os.open("file", os.O_RDONLY | os.O_TRUNC)'])
def test_truncation_is_held_on_old_kernels(world, any_kernel, action):
    assert fails(world.run(any_kernel, py(action)))
    assert (world / "workspace/file").read_text() == "workspace"
    assert world.run(None, py(action)).code == 0
    assert (world / "workspace/file").read_text() == ""


def test_hard_link_does_not_make_a_file_writable(world, sandbox):
    script = "ln file $W/out/alias; echo x >> $W/out/alias"
    assert fails(world.run(sandbox, script, write=["out"]))
    assert (world / "workspace/file").read_text() == "workspace"
    assert world.run(sandbox, script.replace("$W/out", "."), write=["workspace"]).code == 0


def test_no_write_succeeds_and_vanishes(world, sandbox):
    script = "for folder in / /var/tmp /dev $W $REMIT/runs $TMPDIR; do mktemp -p $folder || :; done"
    made = [line for line in world.run(sandbox, script).output.splitlines() if line.startswith("/")]
    assert [Path(path).parent for path in made] == [world.private]


def test_the_machines_devices_are_read_only_to_their_owner(world, bubblewrap):
    flags = py("print(*(os.statvfs(device).f_flag & os.ST_RDONLY for device in (0, os.devnull)))")
    assert world.run(bubblewrap, flags).output == "1 1\n"


@pytest.mark.parametrize("remit_home", ["out/.remit", "out/folder/deep/remit"])
def test_ordinary_work_beside_remits_home(world, supervised, remit_home):
    world.put_remit_home(remit_home)
    test_ordinary_work(world, supervised)


def test_ordinary_work(world, sandbox):
    need_program("git")
    result = world.run(sandbox, f"umask 022; {WORK}", workspace="out", write=["out"])
    assert (result.code, result.output) == (0, WORK_OUTPUT)
    assert (world / "out/clone/.git/HEAD").exists()


def test_a_grant_may_name_a_file_or_nothing(world, sandbox):
    grant = {"read": ["outside/file", "absent"], "write": ["out/file", "out/absent"]}
    assert world.run(sandbox, "cat $W/outside/file > $W/out/file", **grant).code == 0
    assert (world / "out/file").read_text() == "outside"
    assert fails(world.run(sandbox, "cat $W/outside/folder/file", **grant))
    assert fails(world.run(sandbox, "echo > $W/out/other", **grant))


@pytest.mark.parametrize(
    "script",
    [
        "echo > other.log",
        "echo > .job-1.log",
        "mv job-0.log other.log",
        "ln -s ../outside/file state",
        "ln -s file job-1.log; echo >> job-1.log",
        "ln -s ../outside $TMPDIR/link; mv -T $TMPDIR/link state",
        "ln file job-1.log",
        "chmod 600 file",
        "cat file",
        "mkdir job-1.log; " + py('os.chmod("../file", 0o600, dir_fd=os.open("job-1.log", os.O_DIRECTORY))'),
        py('os.chmod("file", 0o600, dir_fd=os.open(".", os.O_DIRECTORY))'),
    ],
)
def test_a_pattern_or_a_name_grants_nothing_beside_it(world, any_kernel, script):
    grant = {"write": ["out/job-*.log", "out/state"]}
    assert world.run(any_kernel, "cd ../out; echo > job-0.log; echo > state; rm state", **grant).code == 0
    before = (world / "out/file").stat()
    assert fails(world.run(any_kernel, f"cd ../out; {script}", **grant))
    assert ((after := (world / "out/file").stat()).st_ctime_ns, after.st_size) == (before.st_ctime_ns, before.st_size)
    assert not (world / "out/state").is_symlink()


def test_ordinary_work_on_the_first_landlock(world):
    test_ordinary_work(world, require_sandbox("bubblewrap-abi1"))


@pytest.mark.parametrize("script", ["cat $W/outside/file", "ls $W", "echo > $W/outside/pipe", "cat $REMIT/remit.db"])
def test_its_own_tmp_opens_nothing_of_the_machines_that_is_mounted_there(driver, bubblewrap, script):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        world = World(Path(folder), driver)
        os.mkfifo(world / "outside/pipe")
        reader = os.open(world / "outside/pipe", os.O_RDONLY | os.O_NONBLOCK)
        assert world.run(bubblewrap, "echo own > /tmp/file; cat /tmp/file").output == "own\n"
        assert fails(world.run(bubblewrap, script))
        assert world.run(None, script).code == 0
        os.close(reader)


def test_write_path_inside_a_read_path_and_the_reverse(world, sandbox):
    script = "echo > $W/out/folder/new; echo > $W/outside/folder/new"
    grant = {"read": ["out", "outside/folder"], "write": ["out/folder", "outside"]}
    assert world.run(sandbox, script, **grant).code == 0
    assert fails(world.run(sandbox, "echo > $W/out/new", **grant))


@pytest.mark.parametrize("grant", [{"workspace": "swapped"}, {"read": ["swapped"]}, {"write": ["swapped/folder"]}])
def test_a_path_swapped_for_a_link_ends_the_attempt(world, sandbox, grant):
    (world / "swapped").symlink_to("outside")
    assert world.run(sandbox, "true", **grant).reason is Reason.WORKSPACE_UNREACHABLE


def test_a_path_swapped_between_commands_ends_the_attempt(world, sandbox):
    out = str(world / "out")
    prelude = f"os.rename({out!r}, {out + '.old'!r}); os.symlink('outside', {out!r})"
    assert world.run(sandbox, "true", write=["out"], prelude=prelude).reason is Reason.WORKSPACE_UNREACHABLE


def test_a_toolchain_swapped_for_a_link_is_dropped(world, sandbox):
    (world / "swapped").symlink_to("outside")
    assert fails(world.run(sandbox, "cat $W/swapped/file", toolchains=["swapped"]))
    assert world.run(sandbox, "cat $W/swapped/file", toolchains=["swapped", "outside"]).code == 0


@pytest.mark.parametrize("workspace", ["home", "."])
def test_home_is_not_granted_by_being_the_workspace(world, sandbox, workspace):
    result = world.run(sandbox, "pwd; cat $W/home/file", workspace=workspace)
    assert fails(result)
    assert result.output.startswith(f"{world / workspace}\n")
    assert world.run(sandbox, "cat $W/home/file", workspace=workspace, read=[workspace]).code == 0


@pytest.mark.parametrize("granted", ["home", "."])
@pytest.mark.parametrize(
    "script",
    [
        "cat .profile",
        "ls .hidden",
        "echo >> .profile",
        "echo > .new",
        "mkdir .new",
        "mv file .new",
        "ln -sfn file .link",
    ],
)
def test_hidden_entries_of_a_granted_home_are_left_out(world, sandbox, granted, script):
    (world / "home/.link").symlink_to("folder")
    before = snapshot(world / "home")
    assert fails(world.run(sandbox, script, workspace="home", write=[granted]))
    assert snapshot(world / "home") == before | {world / "home": ANY}  # ln makes and removes a visible name
    assert world.run(None, script, workspace="home").code == 0


def test_the_rest_of_a_granted_home_works(world, sandbox):
    (world / "home/link").symlink_to("folder")
    script = "ls; echo x >> file; echo > link/.new; cat .hidden/file"
    result = world.run(sandbox, script, workspace="home", write=["home"], read=["home/.hidden"])
    assert (result.code, result.output) == (0, "file\nfolder\nlink\nhidden")
    assert (world / "home/folder/.new").exists()


def test_the_whole_machine_can_be_granted_for_reading(world, sandbox):
    result = world.run(sandbox, "cat $W/outside/file; ls / > /dev/null; echo > $TMPDIR/x", read=["/"])
    assert (result.code, result.output) == (0, "outside")
    for script in ("cat $REMIT/remit.db", "cat $W/home/.profile", "echo > $W/out/new"):
        assert fails(world.run(sandbox, script, read=["/"]))


@pytest.mark.parametrize("place", ["beside the grant", "in a write path"])
@pytest.mark.parametrize(
    "script",
    [
        "cat $REMIT/remit.db",
        "cat $TMPDIR/../../2/tmp/file",
        "ls $REMIT",
        "echo > $REMIT/remit.db",
        "echo > $REMIT/config.toml",
        "rm $REMIT/remit.db",
        "chmod 777 $REMIT",
        "ln $REMIT/remit.db $W/out/alias",
        "ln -s $REMIT $W/out/link; cat $W/out/link/remit.db",
        py('os.rename(os.environ["REMIT"], os.environ["W"] + "/out/moved")'),
        py('os.rename(os.path.dirname(os.environ["REMIT"]), os.environ["W"] + "/out/moved")'),
    ],
)
def test_remits_home_is_out_of_reach(world, sandbox, place, script):
    world.put_remit_home("out/data/remit" if place == "in a write path" else "data/remit")
    before = snapshot(world.remit_home)
    assert fails(world.run(sandbox, script, write=["out"]))
    assert snapshot(world.remit_home) == before
    (world / "out/link").unlink(missing_ok=True)
    assert world.run(None, script).code == 0


def test_a_workspace_that_holds_remits_home_can_be_listed(world, sandbox):
    world.put_remit_home("workspace/remit")
    result = world.run(sandbox, "ls; cat file")
    assert (result.code, result.output) == (0, "file\nfolder\nremit\nworkspace")


def test_remits_code_is_read_only_and_the_project_around_it_is_not(tmp_path, sandbox):
    shutil.copytree(os.path.dirname(remit.__file__), tmp_path / "out/src/remit")
    (tmp_path / "out/pyproject.toml").touch()
    with Driver(
        PYTHONPATH=os.pathsep.join([f"{tmp_path}/out/src", f"{tmp_path}/out", os.getenv("PYTHONPATH", "")])
    ) as d:
        world = World(tmp_path.resolve(), d)
        allowed = "cat src/remit/__init__.py; echo 'echo' > new; chmod +x new; ./new; rm file"
        assert world.run(sandbox, allowed, workspace="out", write=["out"]).code == 0
        for script in ("echo >> src/remit/__init__.py", "echo > src/other.py", "chmod 700 src/remit", "mv src old"):
            assert fails(world.run(sandbox, script, workspace="out", write=["out"]))
            assert world.run(None, script, workspace="out").code == 0


@pytest.mark.parametrize("path", ["key", "closed/file"])
def test_root_only_files_in_system_folders_are_closed(world, sandbox, path):
    settings = str(world / "outside")
    world.write("outside/key", "secret", 0o640)
    world.write("outside/closed/file", "secret").parent.chmod(0o710)
    as_root, as_user = (
        SystemPaths((*SystemPaths().folders, settings), (settings,), as_root=root) for root in (True, False)
    )
    script = f"cat $W/outside/{path}"
    assert fails(world.run(sandbox, script, system=as_root))
    assert world.run(sandbox, "ls $W/outside; cat $W/outside/file", system=as_root).code == 0
    assert world.run(sandbox, script, system=as_root, read=[f"outside/{path}"]).output == "secret"
    assert world.run(sandbox, script, system=as_user).output == "secret"


def test_the_resolvers_file_is_followed_out_of_the_system_folders(world, sandbox):
    (world / "workspace/resolv.conf").symlink_to("../outside/file")
    system = SystemPaths(network_files=(str(world / "workspace/resolv.conf"),))
    assert world.run(sandbox, "cat resolv.conf", system=system, network=True).output == "outside"
    assert fails(world.run(sandbox, "cat resolv.conf", system=system))

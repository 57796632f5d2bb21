"""The tools, in each real sandbox. A run costs seconds, so one makes all the calls, and each check looks at its own."""

import os
import re

import pytest

from remit.sandbox.choose import SANDBOXES, SandboxUnavailable, choose_sandbox
from tests.support.model_server import ModelServer, call, reply
from tests.support.programs import missing

ODD_NAME = "-rf $(touch pwned) 'x'; *.txt"
LONG = "".join(f"line {number}\n" for number in range(1, 300_001)).encode()
FILES = {
    "notes.txt": b"alpha\nbeta\nbeta\n",
    "long.txt": LONG,
    "long-edited.txt": LONG,
    "huge.txt": b"x" * (16 * 1024 * 1024) + b"y",
    "one-line.json": ("a" + "é" * 20_000).encode(),
    "windows.txt": b"one\r\ntwo\r\nthree\r\n",
    "latin.txt": b"caf\xe9 = 1\n",
    "image.bin": b"beta\0\xff\xfe",
    "run.sh": b"echo old old\n",
    "empty.txt": b"",
    "src/main.py": b"beta = {};\n-v\n",
    "src/.git/config": b"beta\n",
}


def edit(path, old, new, **options):
    return call("edit_file", path=path, old_text=old, new_text=new, **options)


CALLS = {
    "read": call("read_file", path="notes.txt"),
    "read missing": call("read_file", path="src/none/missing.txt"),
    "read folder": call("read_file", path="src"),
    "read pipe": call("read_file", path="pipe"),
    "read empty": call("read_file", path="empty.txt"),
    "read binary": call("read_file", path="image.bin"),
    "read long": call("read_file", path="long.txt"),
    "read later": call("read_file", path="long.txt", start_line=299_999),
    "read line": call("read_file", path="one-line.json"),
    "read line on": call("read_file", path="one-line.json", skip_bytes=32_767),
    "write": call("write_file", path="new/deep/file.txt", content="héllo\n$(id)"),
    "write odd": call("write_file", path=ODD_NAME, content="odd"),
    "read odd": call("read_file", path=ODD_NAME),
    "write pipe": call("write_file", path="pipe", content="x"),
    "write unknown option": call("write_file", path="notes.txt", content="x", append=True),
    "write temp": call("write_file", path="$TMPDIR/scratch", content="kept"),
    "edit long": edit("long-edited.txt", "line 150000\n", "middle\n"),
    "edit huge": edit("huge.txt", "y", "z"),
    "edit crlf": edit("windows.txt", "one\ntwo", "1\n2\n2.5"),
    "edit latin": edit("latin.txt", "= 1", "= 2"),
    "edit latin accent": edit("latin.txt", "= 2", "= é"),
    "edit binary": edit("image.bin", "beta", "gamma"),
    "edit twice": edit("notes.txt", "beta", "gamma"),
    "edit absent": edit("notes.txt", "delta", "gamma"),
    "edit all": edit("link.sh", "old", "new", replace_all=True),
    "edit alone": edit("../alone.txt", "old", "new"),
    "list": call("list_files", path="src"),
    "list below": call("list_files", path="src", recursive=True),
    "list missing": call("list_files", path="nowhere"),
    "search": call("search", pattern="^b.ta"),
    "search names": call("search", pattern="beta", glob="**/*.py"),
    "search option": call("search", pattern="-v", path="src/main.py"),
    "search separator": call("search", pattern=";", path="src"),
    "search nothing": call("search", pattern="omega", path="src"),
    "search bad": call("search", pattern="[a"),
    "search many": call("search", pattern="line", path="long.txt"),
    "search long line": call("search", pattern="^a", path="one-line.json"),
    "shell": call("shell", command='cat "$TMPDIR/scratch"; echo " in $PWD" >&2; cat'),
    "shell failing": call("shell", command="echo why; exit 7"),
    "shell option": call("shell", command="-x"),
    "shell flood": call("shell", command="echo first; head -c 20000000 /dev/zero; echo last"),
    "shell slow": call("shell", command="sleep 600", timeout=1),
    "shell too long": call("shell", command="#" * 200_000),
    "shell outside": call("shell", command="cat ../private.txt; echo x > ../planted.txt"),
    "shell remit": call("shell", command="REMIT_HOME=../remit-home remit pause job --yes"),
}


class Trial:
    def __init__(self, remit, server):
        self.remit, self.work, self.server = remit, remit.work, server
        for name, content in FILES.items():
            (self.work / name).parent.mkdir(parents=True, exist_ok=True)
            (self.work / name).write_bytes(content)
        (self.work / "run.sh").chmod(0o755)
        (self.work / "link.sh").symlink_to("run.sh")
        (self.work / "way-out").symlink_to(remit.root)
        os.mkfifo(self.work / "pipe")
        (remit.root / "private.txt").write_text("Not for agents.")
        (remit.root / "alone.txt").write_text("old")

        remit.configure(server.provider())
        writable = [".", str(remit.root / "alone.txt")]
        remit.approved(
            prompt="Try it all.",
            model="scripted:small",
            permissions={"write": writable},
            schedule="@yearly",
            enable=True,
        )
        server.play(reply(*CALLS.values()), call("write_file", path="way-out/linked.txt", content="x"))
        self.receipt = remit.run()
        self.results = dict(zip(CALLS, server.requests[-1].results, strict=True))

    def content(self, name):
        return (self.work / name).read_bytes()


@pytest.mark.parametrize("sandbox", SANDBOXES)
def test_the_tools_work_inside_the_sandbox(remit, sandbox):
    try:
        choose_sandbox(sandbox)
    except SandboxUnavailable:
        missing(sandbox)
    remit.env["REMIT_SANDBOX"] = sandbox
    with ModelServer() as server:
        trial = Trial(remit, server)
    assert trial.receipt["sandbox"] == sandbox
    check_read_file(trial)
    check_read_file_pages_by_whole_lines_or_whole_characters(trial)
    check_write_file_takes_any_name_and_content_as_data(trial)
    check_edit_file_changes_only_what_it_was_asked_to(trial)
    check_edit_file_leaves_alone_what_it_cannot_edit_safely(trial)
    check_list_files(trial)
    check_search(trial)
    check_shell(trial)
    check_the_grant_holds_whatever_the_model_runs(trial)
    check_a_write_through_a_link_that_leads_out_is_refused_by_its_real_name(trial)


def check_read_file(trial):
    results = trial.results
    assert results["read"] == "alpha\nbeta\nbeta\n"
    assert "No such file" in results["read missing"]
    assert "Not a regular file" in results["read folder"]
    assert "Not a regular file" in results["read pipe"]
    assert "is empty" in results["read empty"]
    assert results["read binary"].startswith("beta\ufffd\ufffd\ufffd\n[Bytes that are not UTF-8")


def check_read_file_pages_by_whole_lines_or_whole_characters(trial):
    results = trial.results
    last, following = re.search(r"line (\d+)\n\n\[The file goes on.*=(\d+)\.\]$", results["read long"]).groups()
    assert int(following) == int(last) + 1
    assert len(results["read long"]) < 33_000
    assert results["read later"] == "line 299999\nline 300000\n"
    page, note = results["read line"].split("\n")
    assert "skip_bytes=32767" in note
    assert (page + results["read line on"]).encode() == FILES["one-line.json"]


def check_write_file_takes_any_name_and_content_as_data(trial):
    assert trial.content("new/deep/file.txt").decode() == "héllo\n$(id)"
    assert trial.content(ODD_NAME).decode() == trial.results["read odd"] == "odd"
    assert not (trial.work / "pwned").exists()
    assert "Not a regular file" in trial.results["write pipe"]
    assert "append" in trial.results["write unknown option"]


def check_edit_file_changes_only_what_it_was_asked_to(trial):
    assert trial.content("long-edited.txt") == LONG.replace(b"line 150000\n", b"middle\n")
    assert trial.content("windows.txt") == b"1\r\n2\r\n2.5\r\nthree\r\n"
    assert trial.content("latin.txt") == b"caf\xe9 = 2\n"
    assert trial.content("run.sh") == b"echo new new\n"
    assert (trial.work / "run.sh").stat().st_mode & 0o777 == 0o755
    assert (trial.work / "link.sh").is_symlink()
    assert trial.content("../alone.txt") == b"new"
    assert list(trial.work.glob("remit-edit-*")) == []


def check_edit_file_leaves_alone_what_it_cannot_edit_safely(trial):
    for name in ("huge.txt", "image.bin", "notes.txt"):
        assert trial.content(name) == FILES[name]
    assert "at most" in trial.results["edit huge"]
    assert "not UTF-8" in trial.results["edit latin accent"]
    assert "binary" in trial.results["edit binary"]
    assert "occurs 2 times" in trial.results["edit twice"]
    assert "not in the file" in trial.results["edit absent"]


def check_list_files(trial):
    assert trial.results["list"] == ".git/\nmain.py\n"
    assert trial.results["list below"] == "main.py\n"
    assert "No such file" in trial.results["list missing"]


def check_search(trial):
    results = trial.results
    assert sorted(results["search"].splitlines()) == [
        "notes.txt:2:beta",
        "notes.txt:3:beta",
        "src/main.py:1:beta = {};",
    ]
    assert results["search names"] == results["search separator"] == "src/main.py:1:beta = {};\n"
    assert results["search option"] == "src/main.py:2:-v\n"
    assert "No line matches" in results["search nothing"]
    assert "grep:" in results["search bad"]
    assert results["search many"].endswith("Narrow the search.]")
    assert results["search long line"].endswith("é [line cut]\n")


def check_shell(trial):
    results = trial.results
    assert results["shell"] == f"kept in {trial.work}\n"
    assert re.search(r"why.*status 7", results["shell failing"], re.DOTALL)
    assert "not found" in results["shell option"]
    assert re.fullmatch(r"first\n\ufffd+\n\[19,9\S+ bytes are left out here.\]\n\ufffd+last\n", results["shell flood"])
    assert "ended after 1 s" in results["shell slow"]
    assert "longer than" in results["shell too long"]


def check_the_grant_holds_whatever_the_model_runs(trial):
    assert "Not for agents" not in trial.results["shell outside"]
    assert not (trial.remit.root / "planted.txt").exists()
    assert "exited with status" in trial.results["shell remit"]
    assert "pause" not in str([change["action"] for change in trial.remit.json("audit")])


def check_a_write_through_a_link_that_leads_out_is_refused_by_its_real_name(trial):
    assert (trial.receipt["status"], len(trial.server.requests)) == ("denied", 2)
    refused = [(each["kind"], each["target"]) for each in trial.receipt["refusals"]]
    assert ("write", str(trial.remit.root / "linked.txt")) in refused
    assert not (trial.remit.root / "linked.txt").exists()

"""A grant, from manifest to receipt, on each sandbox."""

import time

import pytest

from tests.engines.acp.real import INSTALLED
from tests.sandbox.world import SANDBOXES, with_srt
from tests.support.cli import PROGRAM
from tests.support.programs import need_program
from tests.support.web import Website

on_srt_too = pytest.mark.parametrize("sandbox_name", SANDBOXES)


@pytest.fixture
def remit(remit, sandbox_name):
    if sandbox_name == "srt":
        need_program(str(INSTALLED / "bin/srt"))
    remit.env |= {"REMIT_SANDBOX": sandbox_name, "PATH": with_srt(remit.env["PATH"])}
    return remit


def attempts(**commands):
    return "\n".join(f"if ({command}) >/dev/null 2>&1; then echo {name}; fi" for name, command in commands.items())


@on_srt_too
def test_a_run_does_what_its_grant_says_and_no_more(remit, sandbox_name):
    (remit.root / "data").mkdir()
    (remit.root / "data" / "file").write_text("data")
    way_in, variables = remit.home / "remit.db", f"REMIT_HOME={remit.home}"
    if remit.url:
        remit.configure("")
        (way_in := remit.home / "service.url").write_text(remit.url)
        variables += f" REMIT_DATABASE_URL_FILE={way_in}"
    with Website() as site:
        script = attempts(
            workspace="cat remit.json",
            scratch='touch "$TMPDIR/a"',
            out="touch out/a",
            read="cat ../data/file",
            write="touch ../data/new",
            network=f"curl -fs http://127.0.0.1:{site.port}/",
            store=f"cat {way_in}",
            control=f"{variables} {PROGRAM} delete job --yes",
        )
        remit.approved(shell=script, permissions={"write": ["out"]})
        run = remit.run()
        assert (run["sandbox"], run["summary"].split()) == (sandbox_name, ["workspace", "scratch", "out"])

        remit("approve", "job", "--yes", "--allow-write", remit.root, "--allow-host", "any")
        assert remit.run()["summary"].split() == ["workspace", "scratch", "out", "read", "write", "network"]

        remit.approved(shell=script, permissions={"unconfined": True})
        run = remit.run()
        assert (run["sandbox"], run["summary"].split()[-2:]) == ("none", ["store", "control"])


@on_srt_too
def test_a_manifest_in_the_home_folder_opens_nothing_until_it_is_named(remit):
    for name in ("diary", ".token"):
        (remit.user_home / name).write_text("private")
    remit.approved(shell=attempts(diary="cat diary", token="cat .token"), workspace="~")
    assert remit.run()["summary"] is None
    remit("approve", "job", "--yes", "--allow-read", "~")
    assert remit.run()["summary"] == "diary"


def test_a_service_with_a_bare_path_gives_the_same_result_as_the_terminal(remit):
    tool = remit.user_home / "tools" / "bin" / "greet"
    tool.parent.mkdir(parents=True)
    tool.write_text('#!/bin/sh\necho "$PATH $LANG"\n')
    tool.chmod(0o755)
    terminal = remit.env["PATH"] = f"{tool.parent}:{remit.env['PATH']}"
    remit.approved(shell="greet", schedule="every 1s", enable=True)
    by_hand = remit.run()
    remit.env |= {"PATH": "/usr/bin:/bin", "LANG": "C", "HOME": "/"}
    time.sleep(1)  # until a slot is due
    assert remit.json("tick")["succeeded"] == 1
    assert remit.runs()[0]["summary"] == by_hand["summary"] == f"{terminal} C.UTF-8"


@on_srt_too
def test_a_granted_path_in_the_home_folder_is_the_same_place_in_a_script(remit):
    (remit.user_home / "backups").mkdir()
    (remit.user_home / ".gitconfig").write_text("[user]\nname = Someone\n")
    need_program("git")
    script = "mkdir -p ~/backups; git config user.name > ~/backups/name"
    remit.approved(shell=script, permissions={"write": "~/backups", "read": "~/.gitconfig"})
    assert remit.run()["status"] == "succeeded"
    assert (remit.user_home / "backups" / "name").read_text() == "Someone\n"

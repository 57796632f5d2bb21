import hashlib
import os

import pytest

from remit.control.queries import inspect
from remit.model import limits
from remit.model.access.permissions import Permissions
from remit.model.errors import NotFound, Refused
from remit.sandbox.policy.variables import sandbox_variables


def variables(world, run):
    return dict(line.split("=", 1) for line in world.output(run).splitlines())


def kept(run):
    return [each["name"] for each in run["artifacts"]]


def test_a_run_inherits_nothing(world, monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "dummy")
    world.approved("confined", shell=["env"], env={"OWN": "value"}, confined=True)
    world.approved("unconfined", shell=["env"])
    confined, unconfined = (variables(world, world.run(name)) for name in ("confined", "unconfined"))
    common = {"HOME", "PATH", "LANG", "REMIT_RUN_ID", "REMIT_TASK", "REMIT_DUE_AT", "REMIT_ARTIFACTS"}
    common |= {"REMIT_NOTES", "REMIT_INPUT", "REMIT_PARENT_STATUS", "USER", "LOGNAME", "SHELL", "TZ"}
    caches = {name for name, value in confined.items() if confined["REMIT_CACHE"] in value} | {"PYTEST_ADDOPTS"}
    assert set(confined) - {"PWD"} - caches == {*common, "TMPDIR", "OWN", *sandbox_variables(Permissions())}
    assert set(unconfined) - {"XDG_RUNTIME_DIR"} == common
    assert (unconfined["HOME"], confined["REMIT_DUE_AT"]) == (os.environ["HOME"], "2030-01-07T08:00:30Z")
    assert confined["HOME"] == os.environ["HOME"]


@pytest.mark.parametrize(
    ("shell", "code", "words"),
    [
        ("false; echo unreached", 1, "status 1."),
        ("echo said >&2; exit 7", 7, "status 7."),
        ("kill -KILL $$", 137, "SIGKILL"),
        (["no-such-program"], 127, "not found"),
    ],
)
def test_a_failure_says_how(world, shell, code, words):
    world.approved(shell=shell)
    run = world.run()
    assert (run["status"], run["reason"], run["exit_code"]) == ("failed", "exit-code", code)
    assert words in run["message"]
    assert "unreached" not in world.output(run)
    assert [(each["number"], each["exit_code"]) for each in run["attempts"]] == [(1, code)]


def test_a_list_is_run_with_no_shell(world):
    world.approved(shell=["echo", "$HOME; *"])
    assert world.run()["summary"] == "$HOME; *"


def test_a_flood_keeps_its_start_and_its_end(world):
    world.approved(shell="echo first; head -c 50000000 /dev/zero | tr '\\0' x; echo; echo last")
    run = world.run()
    output = world.output(run)
    assert (output[:6], output[-6:], run["summary"][-5:]) == ("first\n", "\nlast\n", "\nlast")
    assert len(output) < limits.TRANSCRIPT_HEAD_BYTES + limits.TRANSCRIPT_TAIL_BYTES + 200_000
    assert len(run["summary"]) == limits.SHELL_SUMMARY_CHARS
    assert "were not kept" in run["warnings"][0]


def test_a_character_split_between_writes_stays_whole(world):
    world.approved(shell=r"printf 'caf\303'; sleep 0.2; printf '\251 \377\0'")
    run = world.run()
    assert (world.output(run), run["summary"]) == ("café \ufffd\0", "café \ufffd\ufffd")


def test_artifacts_are_copied_and_hashed(world):
    script = (
        'mkdir -p out/deep "$REMIT_ARTIFACTS/sub"; echo a > "$REMIT_ARTIFACTS/sub/a"; echo b > out/deep/b.csv; exit 1'
    )
    world.approved(shell=script, artifacts=["out/**/*.csv", "out", "*.pdf"])
    run = world.run()
    (world.work / "out" / "deep" / "b.csv").write_text("changed since")
    assert run["artifacts"] == [
        {"name": name, "bytes": 2, "sha256": hashlib.sha256(content).hexdigest()}
        for name, content in [("sub/a", b"a\n"), ("out/deep/b.csv", b"b\n")]
    ]
    assert run["warnings"] == ["No file matched the artifact pattern *.pdf."]
    path = inspect.get_artifact(world.session, run["id"], "out/deep/b.csv")[1]
    assert path.read_bytes() == b"b\n"
    path.write_text("tampered")
    with pytest.raises(Refused, match="hash"):
        inspect.get_artifact(world.session, run["id"], "out/deep/b.csv")
    with pytest.raises(NotFound):
        inspect.get_artifact(world.session, run["id"], "../../../../remit.db")


def test_artifacts_never_come_through_a_link_that_leads_out(world):
    outside = world.root / "outside"
    outside.mkdir()
    (outside / "private").write_text("private")
    (world.work / "folder").symlink_to(outside)
    script = f'cd "$REMIT_ARTIFACTS"; ln -s {outside}/private file; ln -s {outside} folder; mkfifo pipe; echo > own'
    world.approved(shell=f"{script}; ln -s own alias", artifacts=["folder/*"], confined=True)
    run = world.run()
    assert (run["status"], kept(run)) == ("succeeded", ["alias", "own"])
    assert len(run["warnings"]) == 4


def test_artifact_patterns_reach_no_further_than_the_grant(world):
    (world.root / "user" / "diary").write_text("private")
    world.approved("in-home", workspace="~", artifacts=["*"], confined=True)
    assert kept(world.run("in-home")) == []


def test_artifacts_are_bounded(world):
    script = f'cd "$REMIT_ARTIFACTS"; truncate -s {limits.ARTIFACT_BYTES + 1} 0-big; seq 1100 | xargs touch'
    world.approved(shell=script)
    run = world.run()
    assert len(run["artifacts"]) == limits.ARTIFACT_FILES - 1
    assert ["1,000 files" in run["warnings"][0], "256 MiB" in run["warnings"][1]] == [True, True]


def test_private_folders_are_removed_whatever_is_left_in_them(world):
    world.approved(shell='cd "$TMPDIR"; mkdir -p a/b; touch a/b/c t; chmod 0 a/b a', confined=True)
    assert world.run()["status"] == "succeeded"
    assert list((world.home.root / "scratch").iterdir()) == []


def test_a_search_for_artifacts_that_never_ends_costs_only_the_artifacts(world):
    world.approved(shell="for n in $(seq 60); do ln -s . $n; done", artifacts=["*/*/*/*/*/*/*.csv"])
    run = world.run()
    assert run["status"] == "succeeded"
    assert "was stopped" in run["warnings"][0]


def test_a_run_has_its_approvers_umask(world):
    before = os.umask(0o027)
    try:
        world.approved(shell="umask")
    finally:
        os.umask(before)
    assert world.run()["summary"] == "0027"


@pytest.mark.parametrize(
    ("key", "subject"), [("shell", "The command"), ("precheck", "Its precheck"), ("verify", "Its verify")]
)
def test_a_failure_names_the_step_that_failed(world, key, subject):
    world.approved(**{"shell": "true", key: "exit 3"})
    assert f"{subject} exited with status 3." in world.run()["message"]

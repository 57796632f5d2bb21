import re

from tests.support.terminal import at_terminal


def test_approve_shows_the_review_and_takes_only_yes(remit):
    remit("add", "job", "--shell", "echo reviewed", "--unconfined")
    status, shown = at_terminal(remit, "approve", "job", typed="\n")
    assert (status, remit.json("show", "job")["state"]) == (3, "draft")
    assert "echo reviewed" in shown
    assert "\x1b[1;31mWarning: UNCONFINED" in shown
    assert at_terminal(remit, "approve", "job", typed="y\n")[0] == 0
    assert remit.json("show", "job")["state"] == "ready"


def test_apply_offers_to_enable_again_what_it_stopped(remit):
    remit.approved(shell="echo old", schedule="@daily", enable=True)
    _, shown = at_terminal(
        remit, "apply", remit.manifest(job={"shell": "echo new", "schedule": "@daily"}), typed="y\ny\n"
    )
    for words in ("STOPPED", "-shell: echo old", "+shell: echo new"):
        assert words in shown
    task = remit.json("show", "job")
    assert (task["state"], task["grant"]["revision"]) == ("enabled", 2)


def test_delete_asks_first(remit):
    remit("add", "job", "--shell", "true")
    assert at_terminal(remit, "delete", "job", typed="n\n")[0] == 3
    assert at_terminal(remit, "delete", "job", typed="y\n")[0] == 0
    assert remit.json("list") == []


def test_review_hides_no_part_of_a_command(remit):
    script = "echo safe\x1b[2K\r\u202e[red]x[/red]\u200b " + "a" * 150 + "END"
    remit("add", "job", "--shell", script, "--env", "A=1\n  network      none")
    _, shown = at_terminal(remit, "review", "job", columns=60)
    plain = re.sub(r"\x1b\[[0-9;]*m", "", shown)
    assert r"echo safe\x1b[2K\r\u202e[red]x[/red]\u200b" in plain
    assert "a" * 150 + "END" in re.sub(r"[\s│↪]", "", plain)
    assert r"A=1\n" in plain


def test_what_a_run_prints_cannot_drive_the_terminal(remit):
    hostile = r"\033]0;title\007\033[2J\033c\302\233\010\377[bold]text"
    remit.approved(
        shell=f"printf '{hostile}' | tee \"$REMIT_ARTIFACTS/$(printf 'a\\033c')\" $REMIT_ARTIFACTS/b; exit 1"
    )
    shown = [at_terminal(remit, "run", "job")[1]]
    run_id = remit.runs()[0]["id"]
    for command in (["logs", run_id], ["receipt", run_id], ["runs"], ["artifact", run_id, "b"]):
        shown.append(at_terminal(remit, *command, columns=200)[1])
    for each in shown:
        assert "[bold]text" in each
        assert not re.search(r"[\x00-\x08\x1b\x9b]", re.sub(r"\x1b\[[0-9;]*m", "", each))


def test_a_narrow_terminal_gets_no_line_that_overflows(remit):
    remit.approved("nightly-database-backup", shell="echo no space is left on the backup device; exit 3")
    remit.run("nightly-database-backup")
    for command in ("list", "runs", "audit", "inbox"):
        shown = re.sub(r"\x1b\[[0-9;]*m", "", at_terminal(remit, command, columns=80)[1])
        assert "nightly" in shown
        assert max(map(len, shown.splitlines())) <= 80


def test_a_run_cannot_forge_a_line_of_its_receipt(remit):
    remit.approved(shell='mkfifo "$REMIT_ARTIFACTS/x\njob succeeded"; exit 1')
    lines = remit("run", "job", expect=1).stderr.splitlines()
    assert [line.split()[1] for line in lines if line.startswith("job ")] == ["failed"]


def test_the_command_that_shows_drift_is_not_folded(remit):
    path = remit.manifest(job={"shell": "echo old"})
    remit("apply", path)
    remit.manifest(job={"shell": "echo something new"})
    _, shown = at_terminal(remit, "list", columns=60)
    lines = re.sub(r"\x1b\[[0-9;]*m", "", shown).splitlines()
    assert f"  remit apply --dry-run {path}" in lines

"""Several names at once, notes and renaming, through the real command."""

FREE = {"shell": "true", "permissions": {"unconfined": True}}


def states(tasks):
    return {task["name"]: task["state"] for task in tasks}


def test_several_tasks_change_together_or_not_at_all(remit):
    remit("apply", remit.manifest(a=FREE | {"schedule": "every 1h"}, b=FREE | {"after": "a"}, draft=FREE))
    remit("approve", "a", "b", "--yes")
    assert "No task was enabled. draft is a draft" in remit("enable", "b", "a", "draft", expect=3).stderr
    assert states(remit.json("list")) == {"a": "ready", "b": "ready", "draft": "draft"}
    assert states(remit.json("enable", "a", "b", "a")) == {"a": "enabled", "b": "enabled"}
    assert "remit resume a b" in remit("pause", "a", "b").stdout
    assert remit.json("resume", "b")["state"] == "enabled"
    assert "No task was deleted" in remit("delete", "a", "missing", "--yes", expect=2).stderr
    assert [task["name"] for task in remit.json("delete", "a", "b", "--yes")] == ["a", "b"]
    assert remit.json("inbox") == []


def test_notes_go_with_a_renamed_task(remit):
    remit.approved(**FREE | {"shell": r"""printf 'one\033[2J' > "$REMIT_NOTES/$(printf 'a\033b')" """})
    remit.run()
    assert "Change job to new in" in remit("rename", "job", "new").stdout
    assert r"a\x1bb" in remit("notes", "new").stdout
    assert remit("notes", "new", r"a\x1bb").stdout == "one\x1b[2J"
    remit("notes", "new", "--clear", expect=3)
    remit("notes", "new", "--clear", "--yes")
    assert remit.json("notes", "new") == []


def test_an_import_finds_a_renamed_task(remit):
    (remit.work / "crontab").write_text("0 9 * * * /bin/echo hi\n")
    [job] = remit.json("import", "crontab", "crontab")["jobs"]
    remit("rename", job["name"], "greeting")
    [job] = remit.json("import", "crontab", "crontab")["jobs"]
    assert (job["name"], job["change"]) == ("greeting", "unchanged")

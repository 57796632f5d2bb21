"""`remit try` and `--param`, as a person types them."""

from tests.support.terminal import at_terminal


def test_each_edit_is_one_command(remit):
    keys = {"schedule": "daily at 3:00", "parameters": {"city": "Oslo"}}
    remit.approved(enable=True, shell="echo old $REMIT_PARAM_CITY", **keys)
    path = remit.manifest(job={"shell": "echo new $REMIT_PARAM_CITY", **keys})
    assert "--yes" in remit("try", path, expect=3).stderr
    assert "NAME=VALUE" in remit("try", path, "--param", "city", "--yes", expect=2).stderr
    assert at_terminal(remit, "try", path, typed="n\n")[0] == 3 and remit.runs() == []
    status, shown = at_terminal(remit, "try", path, "--param", "city=a=b", typed="y\n")
    assert status == 0, shown
    assert shown.index("+shell: echo new") < shown.index("Try job once") < shown.index("new a=b")
    assert remit.run("job", "--param", "city=Rome")["summary"] == "old Rome"
    assert "job (trial)" in remit("runs").stdout and remit.json("show", "job")["state"] == "enabled"


def test_a_new_task_is_shown_whole_once_and_stays_out_of_the_way(remit):
    first = remit("try", remit.manifest(fresh={"shell": "echo one; false"}), "--yes", expect=1)
    assert "never approved or tried" in first.stdout
    assert "+shell: echo two" in remit("try", remit.manifest(fresh={"shell": "echo two"}), "--yes").stdout
    assert remit.json("list", "--all") == [] and remit.json("receipt", "fresh")["trial"]
    assert "only been tried" in remit("run", "fresh", expect=2).stderr

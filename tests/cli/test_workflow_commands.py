from tests.support.receivers import Hook


def test_a_gated_chain_from_the_command_line(remit):
    with Hook(410) as hook:
        remit.configure(f'[channels.ops]\nwebhook = "{hook.url}"')
        check = {"shell": "printf 'down\\033[2J'; false", "notify": "ops"}
        fix = {"shell": "echo fixed", "after": {"task": "check", "on": "failure"}, "approval": "required"}
        remit("apply", remit.manifest(check=check, fix=fix))
        remit("approve", "--all", "--enable", "--yes")
        assert "└─ fix  enabled  on failure, once an incident; once allowed" in remit("tree").stdout
        left = remit("run", "check", expect=1).stderr
        assert "└─ fix  waiting" in left and "A message to ops is dead" in left
        inbox = remit("inbox").stdout
        assert "│ echo fixed" in inbox and "\x1b" not in inbox
        assert remit.json("allow", "fix")["status"] == "queued"
        assert [each["status"] for each in remit.json("resend", "--all")] == ["pending"]
        assert remit.json("tick")["succeeded"] == 1
        assert "delivered" in remit("deliveries").stdout
        assert remit.json("tree", "--run", "fix")["children"][0]["status"] == "succeeded"
        assert remit.json("channel", "test", "ops") == {"to": "ops", "status": "delivered"}
    assert remit.json("halt", "--reason", "a drill")["halted"]
    assert "HALTED" in remit("list").stdout
    assert remit.json("run", "check", expect=3)["error"]["code"] == "halted"

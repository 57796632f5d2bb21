def test_landlock_is_used_where_bubblewrap_does_not_work(remit):
    broken = remit.root / "bin" / "bwrap"
    broken.parent.mkdir()
    broken.write_text("#!/bin/sh\necho 'bwrap: No permissions to create a new namespace' >&2\nexit 1\n")
    broken.chmod(0o755)
    remit.env["PATH"] = f"{broken.parent}:{remit.env['PATH']}"
    remit.approved(shell="touch ran")
    run = remit.run()
    assert (run["sandbox"], run["reason"]) == ("landlock", "permission")

    insist = {"REMIT_SANDBOX": "bubblewrap"}
    assert remit.json("approve", "job", "--yes", env=insist, expect=3)["error"]["code"] == "sandbox-unavailable"
    assert remit.run(env=insist)["reason"] == "sandbox-unavailable"
    assert not (remit.work / "ran").exists()

from tests.support.trials import tried


def test_a_trial_keeps_its_branch_and_writes_nothing_to_github(world, by_token):
    refs = by_token.git("show-ref")
    run = tried(world, shell="echo new > lid.txt", repository="github:acme/shop", permissions={"pull_request": True})
    world.tick()
    assert (run["status"], run["changes"]) == ("succeeded", [{"path": "lid.txt", "kind": "changed"}]), run["message"]
    assert run["work"]["fetch"] and world.receipt(run["id"])["deliveries"] == []
    assert (by_token.pulls, by_token.git("show-ref")) == ([], refs)
    assert not any("receive-pack" in each.path for each in by_token.calls)

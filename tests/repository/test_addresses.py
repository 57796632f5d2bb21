"""A grant pins where GitHub is."""

from remit.control import deliveries
from tests.repository.checkouts import proposing
from tests.support.github import GitHub


def test_another_github_gets_neither_a_run_nor_a_waiting_pull_request(world, by_token):
    proposing(world)
    by_token.before["GET .*/pulls"] = lambda: (503, {"message": "Service Unavailable"}, {"Retry-After": "60"})
    assert world.run()["status"] == "succeeded"
    with GitHub(world.root / "on-github") as other:
        world.home.config.unlink()
        world.configure(f'[github]\nurl = "{other.url}"')
        world.advance(minutes=5)
        world.tick()
        assert "so nothing was sent" in deliveries.list_deliveries(world.session, 1)[0].error
        assert (world.run()["reason"], world.state()[0], other.calls) == ("tool-unavailable", "needs_attention", [])

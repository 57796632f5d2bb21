"""A coding agent's commands use a credential."""

import pytest
import trustme

from remit.control import secrets
from tests.engines.acp.real import AGENTS
from tests.engines.acp.test_real_agents import trial  # noqa: F401
from tests.support.web import Website

VALUE = "dummy-Zq81xWv47LmNp02RtYb65Kd"


# These two can keep variables with names like TOKEN from their commands.
@pytest.mark.parametrize("trial", [each for each in AGENTS if each.name in ("codex", "gemini")], indirect=True)
def test_a_real_agents_command_has_the_placeholder_and_trusts_the_proxy(trial, monkeypatch):  # noqa: F811
    agent, world, authority = trial.agent, trial.world, trustme.CA()
    authority.cert_pem.write_to_path(world.root / "real.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(world.root / "real.pem"))
    secrets.put(world.session, "SHOP_TOKEN", VALUE)
    with Website(authority.issue_cert("localhost")) as site:
        host = f"localhost:{site.port}"
        trial.approved(
            "bubblewrap",
            agent.shell(f'env; curl -sS -H "Authorization: Bearer $SHOP_TOKEN" https://{host}/'),
            agent.remit("finish", outcome="success", summary="Asked."),
            permissions={"credentials": {"SHOP_TOKEN": host}},
        )
        run = world.run()
    assert [headers["Authorization"] for _, headers in site.requests] == [f"Bearer {VALUE}"], world.output(run)
    assert run["status"] == "succeeded" and "remit_placeholder_" in trial.server.requests[-1].text

"""A setup's rights and a run's choice of the next start, on the pages and in the API."""

import re

from tests.support.pages import Person
from tests.support.web import Website


def test_the_pages_and_the_api_repair_a_setup_and_explain_a_chosen_start(world, http):
    person, client = Person(http), http.client()
    with Website() as site:
        host = f"127.0.0.1:{site.port}"
        task = world.enabled(
            confined=True,
            setup=f"curl -sS {host}",
            shell='echo 1m > "$REMIT_NEXT"',
            schedule="every 1h",
            next_run={"min": "5m", "max": "1d"},
        )
        denied = world.run()
        assert f"In setup, reach <code>{host}</code>" in person.get(f"/tasks/{task.id}/review?repair={denied['id']}")
        body = {"expected_revision": 1, "allow": {"setup_network": [host]}}
        answer = client.post("/api/v1/tasks/job/grants", json=body)
        assert answer.json()["grant"]["permissions"]["setup_network"] == [host], answer.text
        run = world.run()
    page = person.get(f"/runs/{run['id']}")
    assert '<p class="label">setup</p>' in page and "It asked to start again in 1m, and got 5m" in page
    assert "chose that" in person.get(f"/tasks/{task.id}") and "chose that" in client.get("/api/v1/tasks/job/why").text
    assert re.search(r'name="next_run.min"[^>]* value="\w+"', person.get(f"/tasks/{task.id}/edit"))

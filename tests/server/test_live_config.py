"""While config.toml is at fault or half saved, a server goes on by the last one."""

import re

import httpx2
import pytest

from remit.config import Config, LiveConfig, live
from remit.home import Home
from tests.support.cli import wait_for
from tests.support.model_server import ModelServer, finish

WHOLE = "[pools]\nheavy = 2\n[retention]\nruns = 100000\n"


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setattr(live, "SETTLE_SECONDS", 3600)
    (made := Home(tmp_path)).config.write_text(WHOLE)
    return made


def test_a_save_that_is_cut_short_anywhere_is_not_taken(home, monkeypatch):
    config = LiveConfig(home, whole := Config.load(home))
    for length in range(len(WHOLE)):
        home.config.write_text(WHOLE[:length])
        assert config() == whole, WHOLE[:length]
    home.config.write_text(f"{WHOLE}[budget]\nday = 5")
    assert config().budget.day == 5
    home.config.write_text("[pools]")
    assert config().pools == {"heavy": 2}
    monkeypatch.setattr(live, "SETTLE_SECONDS", 0)
    assert config().pools == {}


@pytest.mark.parametrize("is_gone", [False, True])
def test_a_file_that_stays_empty_does_not_bring_the_defaults(home, monkeypatch, caplog, is_gone):
    monkeypatch.setattr(live, "SETTLE_SECONDS", 0)
    config = LiveConfig(home, Config.load(home))
    home.config.unlink() if is_gone else home.config.write_text("")
    assert config().retention.runs == config().retention.runs == 100_000
    assert caplog.text.count("The config from before still holds") == 1


def test_a_misspelt_provider_pauses_no_task(world, model):
    model.play(finish())
    world.enabled(prompt="Go.", model="scripted:any", pause_after=1)
    world.home.config.write_text((sound := world.home.config.read_text()).replace("scripted", "scriptd"))
    world.configure("")
    world.minute()
    world.advance(seconds=10)
    world.tick()
    assert (world.outcomes(), world.state()[0]) == (["unavailable"], "enabled")
    world.home.config.write_text(sound)
    world.configure("")
    assert world.minute().succeeded == 1


def test_a_typo_before_the_first_request_stops_neither_agents_nor_the_api(remit):
    with ModelServer(finish()) as model:
        remit.configure(sound := f"[api]\nport = 0\n{model.provider('scripted')}")
        remit.approved(prompt="Go.", model="scripted:any", pause_after=1, permissions={"unconfined": True})
        token = remit("token", "create", "test", "--scope", "admin").stdout.strip()
        server = remit.serve()
        remit.configure(f"{sound}[oops")
        url, headers = re.search(r"http://[\d.:]+", server.log.read_text())[0], {"Authorization": f"Bearer {token}"}
        with httpx2.Client(base_url=f"{url}/api/v1", headers=headers, trust_env=False, timeout=60) as api:
            assert model.url() in api.get("/tasks/job/review").json()["policies"]["model at"]
            assert api.post("/tasks/job/runs").status_code == 201
        wait_for(lambda: remit.runs()[0]["finished_at"])
        assert remit.runs()[0]["status"] == "succeeded" and "from before still holds" in server.log.read_text()

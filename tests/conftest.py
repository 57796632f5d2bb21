import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support.cli import Remit  # noqa: E402
from tests.support.programs import need_program  # noqa: E402
from tests.support.world import World  # noqa: E402


@pytest.fixture
def remit(tmp_path):
    driver = Remit(tmp_path)
    yield driver
    driver.close()


@pytest.fixture
def world(tmp_path, monkeypatch):
    for name in ("REMIT_MODEL", "REMIT_SANDBOX", "ANTHROPIC_API_KEY", "OPENAI_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "user").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.setenv("PATH", "/usr/local/bin:/usr/bin:/bin")
    monkeypatch.setenv("TZ", "UTC")
    made = World(tmp_path)
    yield made
    made.store.close()


@pytest.fixture(params=["bubblewrap", "landlock"])
def sandbox_name(request):
    if request.param == "bubblewrap":
        need_program("bwrap")
    return request.param

import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support.cli import Remit  # noqa: E402
from tests.support.model_server import ModelServer  # noqa: E402
from tests.support.programs import need_program  # noqa: E402
from tests.support.world import World  # noqa: E402


@pytest.fixture
def remit(tmp_path):
    driver = Remit(tmp_path)
    yield driver
    driver.close()


@pytest.fixture
def world(tmp_path, monkeypatch):
    for name in ("REMIT_MODEL", "REMIT_SANDBOX", "REMIT_TOKEN", "ANTHROPIC_API_KEY", "OPENAI_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "user").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.setenv("PATH", "/usr/local/bin:/usr/bin:/bin")
    monkeypatch.setenv("TZ", "UTC")
    made = World(tmp_path)
    yield made
    made.store.close()


@pytest.fixture
def http(world, monkeypatch):
    from tests.support.served import served

    monkeypatch.chdir(world.work)
    monkeypatch.setenv("REMIT_HOME", str(world.home.root))
    with served(world) as server:
        yield server


@pytest.fixture(params=["bubblewrap", "landlock"])
def sandbox_name(request):
    if request.param == "bubblewrap":
        need_program("bwrap")
    return request.param


@pytest.fixture
def confined(world, sandbox_name, monkeypatch):
    """A world whose runs use each sandbox in turn, with a folder and a file that no grant covers."""
    monkeypatch.setenv("REMIT_SANDBOX", sandbox_name)
    world.outside = world.root / "outside"
    world.outside.mkdir()
    (world.outside / "file").write_text("private")
    return world


@pytest.fixture
def model(world):
    """A scripted model, which tasks in the world name as scripted:any."""
    with ModelServer() as server:
        world.home.config.write_text(server.provider("scripted"))
        yield server

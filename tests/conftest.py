"""The fixtures that all tests share, and the choice of the databases that each test runs on."""

import pytest

pytest.register_assert_rewrite("tests.support")
pytest_plugins = [
    "tests.support.programs",
    "tests.support.speedups",
    "tests.support.lost_steps",
    "tests.support.combinations",
]

from remit.repository.errors import RepositoryUnreachable  # noqa: E402
from remit.repository.github.api import GitHubClient  # noqa: E402
from tests.support.cli import Remit  # noqa: E402
from tests.support.model_server import ModelServer  # noqa: E402
from tests.support.programs import missing, need_program  # noqa: E402
from tests.support.world import World  # noqa: E402

LONGEST = ("test_in_a_browser.py", "test_journey.py", "test_docs.py", "test_full_disk.py")
ON_BOTH_DATABASES = ("store", "scheduler")


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="Try on PostgreSQL all tests that are not marked sqlite.")


def pytest_generate_tests(metafunc):
    if "database_url" not in metafunc.fixturenames or metafunc.definition.get_closest_marker("sqlite"):
        return
    if (
        "shared" in metafunc.fixturenames
        or metafunc.definition.get_closest_marker("postgres")
        or metafunc.config.getoption("--postgres")
    ):
        metafunc.parametrize("database_url", ["postgres"], indirect=True)
    elif metafunc.definition.path.parent.name in ON_BOTH_DATABASES or metafunc.definition.get_closest_marker("stores"):
        metafunc.parametrize("database_url", ["sqlite", "postgres"], indirect=True)


def pytest_collection_modifyitems(items):
    """The sandbox and the database do not meet, so PostgreSQL is tried with only the first sandbox."""

    def is_wanted(item):
        chosen = item.callspec.params if hasattr(item, "callspec") else {}
        sandbox = chosen.get("sandbox_name") or chosen.get("where")
        return chosen.get("database_url") != "postgres" or sandbox not in ("landlock", "srt")

    # Left until last, the longest would keep one process busy while the others idle.
    items[:] = sorted(filter(is_wanted, items), key=lambda item: item.path.name not in LONGEST)


@pytest.fixture(scope="session")
def postgres():
    from tests.support.postgres import Postgres, programs

    if not programs():
        missing("PostgreSQL")
    server = Postgres()
    yield server
    server.close()


@pytest.fixture(autouse=True)
def _only_loopback_github(monkeypatch):
    """Fail a test that would call a GitHub which is not on loopback. A task may poll one without being run."""
    send, strayed = GitHubClient._send_request, []

    def send_on_loopback(client, method, url, *rest):
        if not url.startswith(("http://127.", "https://127.", "http://localhost:")):
            strayed.append(url)
            raise RepositoryUnreachable("A test must give GitHub an address of its own.")
        return send(client, method, url, *rest)

    monkeypatch.setattr(GitHubClient, "_send_request", send_on_loopback)
    yield
    assert strayed == []


@pytest.fixture
def database_url(request):
    """None for SQLite."""
    if getattr(request, "param", "sqlite") == "sqlite":
        yield None
    else:
        server = request.getfixturevalue("postgres")
        yield (url := server.new_store())
        server.drop(url)


@pytest.fixture
def remit(tmp_path, database_url):
    driver = Remit(tmp_path, database_url)
    yield driver
    driver.close()


@pytest.fixture
def world(tmp_path, monkeypatch, database_url):
    monkeypatch.setenv("REMIT_DATABASE_URL", database_url or "")
    for name in ("REMIT_MODEL", "REMIT_SANDBOX", "REMIT_TOKEN", "ANTHROPIC_API_KEY", "OPENAI_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "user").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.setenv("PATH", "/usr/local/bin:/usr/bin:/bin")
    monkeypatch.setenv("TZ", "UTC")
    made = World(tmp_path, database_url)
    yield made
    for node in made.nodes:
        node.store.close()


@pytest.fixture
def shared(world):
    """The world, on PostgreSQL."""
    return world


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

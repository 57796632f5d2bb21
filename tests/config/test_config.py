import pytest

from remit.config import Config
from remit.model.errors import BadInput


def load(world, text):
    world.home.config.write_bytes(text.encode())
    return Config.load(world.home)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[schedular]\nworkers = 2", "Did you mean 'scheduler'?"),
        ("[scheduler]\nworkers = -1", "scheduler.workers: must be greater"),
        ("[scheduler\n", "line 1"),
        ("[providers.local]\nulr = 'http://127.0.0.1'", "Did you mean 'url'?"),
        ("[providers.local]\nurl = 'localhost:80'", "http://"),
        ("[providers.local]\nprice = {input = 1, ouput = 2}", "Did you mean 'output'?"),
        ("[sandbox]\nuse = 'none'", "sandbox.use"),
        ("[servers.notes]", "servers.notes: needs either a `command` or a `url`"),
        ("[servers.notes]\ncomand = ['notes']", "Did you mean 'command'?"),
        ("[servers.notes]\ncommand = 'notes --all'", "servers.notes.command: must be a list"),
        ("[servers.notes]\ncommand = ['./notes']", "full path"),
        ("[servers.notes]\ncommand = ['notes']\nenv = {'' = 'x'}", "a variable with no name"),
        ("[servers.'my.notes']\ncommand = ['notes']", "a server's name"),
        ("[servers.notes]\nurl = 'http://127.0.0.1'\nsecrets = ['TOKEN']", "`bearer_secret`"),
        ("[servers.notes]\nurl = 'http://me:dummy@127.0.0.1'", "keep passwords out"),
        ("[servers.notes]\nurl = 'http://127.0.0.1'\nbearer_secret = 'dummy-value'", "not its value"),
    ],
)
def test_a_fault_names_the_file_and_the_key(world, text, words):
    with pytest.raises(BadInput, match=r"config\.toml") as error:
        load(world, text)
    assert words in error.value.message


def test_a_config_saved_on_windows(world):
    assert load(world, "\ufeff[scheduler]\r\nworkers = 3\r\n").scheduler.workers == 3


def test_variables_take_the_place_of_the_file(world, monkeypatch):
    monkeypatch.setenv("REMIT_SANDBOX", "Landlock")
    assert load(world, "[sandbox]\nuse = 'bubblewrap'").sandbox.use == "landlock"
    monkeypatch.setenv("REMIT_SANDBOX", "off")
    with pytest.raises(BadInput, match=r"^REMIT_SANDBOX"):
        load(world, "")


def test_a_provider_gets_its_own_key_and_no_other(world, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-key")
    config = load(world, "[providers.local]\nurl = 'http://127.0.0.1:1/v1'")
    assert config.endpoint("openai:gpt-5").key == "dummy-key"
    local = config.endpoint("local:qwen3:8b")
    assert (local.key, local.model, local.api) == (None, "qwen3:8b", "openai-chat")


@pytest.mark.parametrize(("text", "cause"), [("```toml\n[api]\n```", "Markdown"), ("[api]\nport\u00a0= 1", "no-break")])
def test_what_comes_along_from_a_page_is_named(world, text, cause):
    world.home.config.write_text(text)
    with pytest.raises(BadInput, match=cause):
        Config.load(world.home)


def test_a_file_that_cannot_be_read_is_not_taken_for_an_empty_one(world):
    for content, cause in {
        "[api]\n# café".encode("latin-1"): "line 2 is not UTF-8",
        "[api]".encode("utf-16"): "Save it as UTF-8",
        "[log]\nformat = \u201cjson\u201d".encode(): "straight quotes",
    }.items():
        world.home.config.write_bytes(content)
        with pytest.raises(BadInput, match=cause):
            Config.load(world.home)
    world.home.config.unlink()
    world.home.config.symlink_to(world.work / "moved.toml")
    with pytest.raises(BadInput, match="No such file"):
        Config.load(world.home)

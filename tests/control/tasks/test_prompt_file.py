"""A `prompt_file` is read when it is applied, and only its text is kept."""

import codecs
import json
import os

import pytest

from remit.cli.commands import add
from remit.control.tasks import propose
from remit.manifest import reader
from remit.model.errors import BadInput
from tests.support.model_server import finish
from tests.support.pages import Person
from tests.support.served import member
from tests.support.world import apply_file

AGENT = {"model": "ollama:any", "shell": None}


@pytest.fixture
def prompt(world):
    (path := world.work / "p.md").write_text("Greet Zoë.\nBe brief.\n")
    return path


def stored_prompt(world, name="job"):
    return world.task(name)["definition"]["prompt"]


def test_a_run_gets_the_text_that_was_approved(world, model, prompt):
    world.apply(job={"prompt_file": "p.md", "model": "scripted:any"})
    world.approve()
    prompt.write_text("Delete everything.")
    model.play(finish("success", "Hello."))
    assert world.run()["status"] == "succeeded"
    assert "Be brief." in model.requests[0].text and "Delete everything" not in model.requests[0].text
    [change] = world.apply(job={"prompt_file": "p.md", "model": "scripted:any"})
    assert (change.change, change.task.state) == ("changed", "draft")


def test_however_it_was_saved_it_is_the_same_revision(world, prompt):
    text = prompt.read_text()
    world.apply(job=AGENT | {"prompt": text})
    windows = text.replace("\n", "\r\n")
    for content in (
        codecs.BOM_UTF8 + windows.encode(),
        windows.encode("utf-16"),
        codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
        text.replace("\n", "\r").encode(),
        text.rstrip().encode(),
        f"{text}\n\n".encode(),
    ):
        prompt.write_bytes(content)
        assert world.apply(job=AGENT | {"prompt_file": "p.md"})[0].change == "unchanged", content


def test_it_starts_from_the_manifest_and_may_be_a_default(world, write, prompt):
    manifest = write(
        "tasks/a.yaml",
        "defaults: {model: 'ollama:any', prompt_file: ../p.md, workspace: /usr}\n"
        "tasks: {job: {}, own: {prompt: Hello}, command: {shell: date}, home: {prompt_file: ~/q.md}}",
    )
    (world.root / "user" / "q.md").write_text("From home")
    apply_file(world.session, manifest)
    assert [stored_prompt(world, name) for name in ("job", "own", "home")] == [prompt.read_text(), "Hello", "From home"]
    assert world.task("command")["definition"]["shell"] == "date"


def test_each_bad_file_is_named_with_its_cause(world, cli, write, prompt):
    contents = {
        "empty": (b"\xef\xbb\xbf \r\n", "is empty"),
        "latin": ("Hi\nZoë".encode("latin-1"), "on its line 2 that is not UTF-8"),
        "word": (b"PK\3\4\0\0", "is not plain text"),
        "long": (b"x" * 100_001, "over the limit of 100,000 characters"),
        "huge": (b"x" * 500_000, "over the limit of 100,000 characters"),
        "leaky": (b"Hi\nuse ghp_" + b"aB3dE6gH9" * 4, "its line 2 seems to hold"),
    }
    for name, (content, _) in contents.items():
        (world.work / name).write_bytes(content)
    os.mkfifo(world.work / "pipe")
    causes = {name: cause for name, (_, cause) in contents.items()} | {
        "gone.md": "gone.md does not exist",
        ".": "is a folder",
        "pipe": "is not an ordinary file",
        "/proc/self/environ": "belongs to the kernel",
        str(world.home.database): "is in Remit's home",
    }
    tasks = {f"t{number}": AGENT | {"prompt_file": name} for number, name in enumerate(causes)}
    tasks |= {"both": AGENT | {"prompt": "Hi", "prompt_file": "p.md"}, "mixed": {"prompt_file": "p.md"}}
    write("a.yaml", **tasks, modelless={"shell": None, "prompt_file": "p.md"})
    faults = propose.load_manifests(world.session, [world.work / "a.yaml"]).faults
    expected = [*causes.values(), "`prompt` or `prompt_file`, not both", "`shell` or `prompt_file`", "needs a `model`"]
    for fault, cause in zip(faults, expected, strict=True):
        assert fault.key == "prompt_file" and cause in fault.message


def test_a_prompt_that_only_names_a_file_points_to_the_key(world, prompt):
    (world.work / "sub").mkdir()
    (world.work / "sub" / "my notes.txt").write_text("Hi")
    for keys, advised in (
        ({"prompt": "p.md"}, "p.md"),
        ({"prompt": "./p.md\n", "workspace": "sub"}, "./p.md"),
        ({"prompt": "my notes.txt", "workspace": "sub"}, world.work / "sub" / "my notes.txt"),
    ):
        with pytest.raises(BadInput, match=f"job.prompt: .* is a file.* write `prompt_file: {advised}`"):
            world.apply(job=AGENT | keys)
    (world.work / "deploy").touch(0o755)
    for text in ("Follow p.md", "other.md", "sub", "deploy"):
        world.apply(job=AGENT | {"prompt": text})
        assert stored_prompt(world) == text


def test_an_edit_of_the_file_is_drift(world, cli, write, prompt, monkeypatch):
    def drift():
        return cli("show job --json").get("drift")

    apply_file(world.session, write("a.yaml", job=AGENT | {"prompt_file": "p.md"}, other={}))
    prompt.write_text("Greet Ann.\nBe brief.\n")
    assert drift() == {"kind": "file-edited", "message": f"{prompt} has been edited since it was applied."}
    assert "drift" not in cli("show other --json")
    assert "+  Greet Ann." in cli("apply a.yaml --dry-run")
    prompt.rename(world.work / "q.md")
    assert drift()["kind"] == "unreadable" and "p.md does not exist" in drift()["message"]
    prompt.symlink_to("q.md")
    cli("apply a.yaml")
    with monkeypatch.context() as patch:
        patch.delattr(reader, "parse_document")
        assert drift() is None
    prompt.unlink()
    prompt.write_text("Another file, in the link's place")
    assert drift()["kind"] == "file-edited"


def test_an_export_and_an_edit_have_the_text_and_need_no_file(world, cli, write, prompt, monkeypatch):
    monkeypatch.setattr(add, "open_session", lambda: world.session)
    cli("add job --prompt-file p.md --model ollama:any")
    prompt.unlink()
    [change] = world.apply_text(json.dumps(cli("export --json")))
    assert change.change == "unchanged"
    monkeypatch.setenv("VISUAL", "sed -i s/brief/kind/")
    cli("edit job")
    assert stored_prompt(world) == "Greet Zoë.\nBe kind.\n"


def test_a_standalone_check_reads_the_files_that_lie_with_the_manifest(cli, write, prompt):
    write("a.yaml", job=AGENT | {"prompt_file": "p.md"}, far=AGENT | {"prompt_file": "/srv/only/there.md"})
    cli("check --standalone a.yaml")
    prompt.unlink()
    assert "p.md does not exist" in cli("check --standalone a.yaml", expect=2)


def test_nothing_is_read_for_a_caller_over_http(world, http, prompt):
    api, keys = http.client(), {"model": "ollama:any", "workspace": str(world.work)}
    messages = set()
    for path in (prompt, world.work / "gone.md"):
        answer = api.post("/api/v1/tasks", json={"name": "job", "definition": keys | {"prompt_file": str(path)}})
        assert answer.status_code == 400
        messages.add(answer.json()["error"]["message"])
    assert messages == {"prompt_file: files are read only by a command on Remit's own machine. Give the text itself."}
    answer = api.post("/api/v1/tasks", json={"name": "job", "definition": keys | {"prompt": "p.md"}})
    assert "Give its text here" in answer.text
    person = Person(http)
    page = person.post("/new", expect=400, name="job", kind="prompt", more="prompt_file: p.md", **keys)
    assert "Give the text itself" in page and "Zoë" not in page
    world.apply(job=AGENT | {"prompt_file": "p.md"})
    assert "Greet Zoë." in person.get("/tasks/job/edit")


def test_a_member_reads_only_within_their_folders(world, prompt):
    second, folder = member(world), world.root / "second"
    (folder / "link.md").symlink_to(prompt)
    (folder / "own.md").write_text("Mine")

    def apply(**keys):
        (folder / "a.json").write_text(json.dumps({"tasks": {"job": AGENT | keys}}))
        return apply_file(second, folder / "a.json")[0].task.definition.work.prompt

    for path in (str(prompt), str(world.work / "gone.md"), "link.md"):
        with pytest.raises(BadInput, match="is outside the folders that an admin has given you"):
            apply(prompt_file=path)
    assert apply(prompt=str(prompt)) == str(prompt)  # they do not learn that it exists
    assert apply(prompt_file="own.md") == "Mine"

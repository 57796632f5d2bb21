import re
from pathlib import Path

import pytest
from jsonschema import Draft7Validator
from pydantic import ValidationError
from ruamel.yaml import YAML

from remit.manifest.keys import TaskKeys
from remit.manifest.schema import manifest_schema

ROOT = Path(__file__).parents[3]
VALIDATOR = Draft7Validator(manifest_schema())


def faults(text):
    return [each.message for each in VALIDATOR.iter_errors(YAML(typ="safe").load(text))]


def test_the_committed_schema_is_what_the_command_prints(cli):
    """To renew it: make reference"""
    assert cli("schema") == (ROOT / "docs/remit.schema.json").read_text()
    Draft7Validator.check_schema(manifest_schema())


def test_every_example_and_every_manifest_in_the_docs_is_valid():
    pages = "\n".join(page.read_text() for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")))
    texts = re.findall(r"^```yaml\n(.*?)^```", pages, re.MULTILINE | re.DOTALL)
    texts += [path.read_text() for path in ROOT.glob("examples/*.yaml")]
    assert len(texts) > 20
    assert [fault for text in texts for fault in faults(text)] == []


@pytest.mark.parametrize(
    "keys",
    ["shedule: x", "permissions: {wirte: [.]}", "overlap: replace", "retries: 26", "webhook: maybe", "budget: 1"],
)
def test_a_wrong_key_or_shape_is_rejected(keys):
    assert faults(f"tasks: {{job: {{shell: date, {keys}}}}}")


def test_what_the_reader_forgives_the_schema_does_too(world):
    text = """{$schema: x.json, tasks: {a: {shell: true, overlap: Queue, retries: '2', webhook: yes, timeout: null},
        b: {prompt: x, model: 'ollama:q', after: a, env: {PORT: 80}, budget: {run: $0.50, tokens: '1,000'}}}}"""
    assert world.apply_text(text)
    assert faults(text) == []


def test_the_choices_are_the_readers_own():
    offered, accepted = {}, {}
    for outer, schema in manifest_schema()["definitions"]["task"]["properties"].items():
        for inner, key_schema in {"": schema, **schema.get("properties", {})}.items():
            if "anyOf" in key_schema:
                offered[outer, inner] = key_schema["anyOf"][0]["enum"]
            try:
                TaskKeys.model_validate({outer: {inner: "zzzz"} if inner else "zzzz"})
            except ValidationError as error:
                if choices := re.search(r"It can be: ([a-z, ]+)\.", str(error)):
                    accepted[outer, inner] = choices[1].split(", ")
    assert accepted == offered and ("overlap", "") in offered

"""Writing permissions into a manifest changes nothing else in it, or leaves it alone."""

import json
import os
from dataclasses import replace

import pytest

from remit.manifest.builder import DefinitionBuilder
from remit.manifest.paths import PathResolver
from remit.manifest.rewrite import write_permissions
from remit.model.access.permissions import CONFINED_LIMITS, Permissions
from remit.model.errors import BadInput
from tests.support.world import apply_file

NEW = 'write: [out]\n      network: ["example.com:8443"]'
FLOW = 'write: [out], network: ["example.com:8443"]'
CASES = {
    "block, with comments": (
        "# mine\ntasks:\n\n  job:   # nightly\n    shell:   'true'\n    permissions:\n      # why\n"
        "      unconfined: true  # for now\n      secrets: [KEY]  # the key\n\n  # next\n  other: {shell: ls}\n",
        "# mine\ntasks:\n\n  job:   # nightly\n    shell:   'true'\n    permissions:\n      # why\n"
        f"      # for now\n      {NEW}\n      secrets: [KEY]  # the key\n\n  # next\n  other: {{shell: ls}}\n",
    ),
    "flow": (
        "tasks: {job: {shell: ls, permissions: {unconfined: true}}}  # all\n",
        f"tasks: {{job: {{shell: ls, permissions: {{{FLOW}}}}}}}  # all\n",
    ),
    "inherited from the defaults": (
        "defaults:\n  permissions: {unconfined: true}\ntasks:\n  job:\n    shell: |\n      ls\n"
        "\n  # b\n  b: {shell: ls}\n",
        "defaults:\n  permissions: {unconfined: true}\ntasks:\n  job:\n    shell: |\n      ls\n    permissions:\n"
        f"      {NEW}\n      unconfined: false\n\n  # b\n  b: {{shell: ls}}\n",
    ),
    "a default path that it does not need": (
        "defaults: {permissions: {read: [/etc]}}\ntasks:\n  job:\n    permissions: {unconfined: true}\n    shell: ls",
        "defaults: {permissions: {read: [/etc]}}\ntasks:\n  job:\n"
        f"    permissions: {{{FLOW}, read: []}}\n    shell: ls",
    ),
    "an alias for the permissions": (
        "tasks:\n  a:\n    shell: ls\n    permissions: &open {unconfined: true, secrets: [KEY]}\n"
        "  job:\n    permissions: *open\n    shell: ls\n",
        "tasks:\n  a:\n    shell: ls\n    permissions: &open {unconfined: true, secrets: [KEY]}\n"
        f"  job:\n    permissions:\n      {NEW}\n      secrets: [KEY]\n    shell: ls\n",
    ),
    "a merge": (
        "tasks:\n  a: &base\n    shell: ls\n    permissions: {unconfined: true}\n  job:\n    <<: *base\n",
        "tasks:\n  a: &base\n    shell: ls\n    permissions: {unconfined: true}\n  job:\n    <<: *base\n"
        f"    permissions:\n      {NEW}\n",
    ),
    "an alias for the task": (
        "tasks:\n  a: &base {shell: ls, permissions: {unconfined: true}}\n  job: *base  # same\n",
        "tasks:\n  a: &base {shell: ls, permissions: {unconfined: true}}\n"
        f"  job: {{<<: *base, permissions: {{{FLOW}}}}}  # same\n",
    ),
    "a script that ends the file": (
        "defaults: {permissions: {unconfined: true}}\ntasks:\n  job:\n    shell: |\n      ls",
        "defaults: {permissions: {unconfined: true}}\ntasks:\n  job:\n    permissions:\n"
        f"      {NEW}\n      unconfined: false\n    shell: |\n      ls",
    ),
    "exported": (
        "tasks:\n  job:\n    shell: ls\n    permissions:\n      unconfined: true\n    limits:\n      memory: none\n",
        f"tasks:\n  job:\n    shell: ls\n    permissions:\n      {NEW}\n    limits:\n      memory: 8GiB\n",
    ),
    "JSON": (
        '{\n  "tasks": {\n    "job": {\n      "permissions": {\n        "unconfined": true\n      },\n'
        '      "shell": "echo \\u00e9 😀"\n    }\n  }\n}\n',
        '{\n  "tasks": {\n    "job": {\n      "permissions": {\n        "write": ["out"],\n'
        '        "network": ["example.com:8443"]\n      },\n      "shell": "echo \\u00e9 😀"\n    }\n  }\n}\n',
    ),
    "JSON on one line": (
        '{"defaults":{"permissions":{"unconfined":true}},"tasks":{"job":{"shell":"ls"}}}',
        '{"defaults":{"permissions":{"unconfined":true}},"tasks":{"job":{"shell":"ls", "permissions": '
        '{"write": ["out"], "network": ["example.com:8443"], "unconfined": false}}}}',
    ),
}
UNCONFINED = "tasks:\n  job:\n    shell: ls\n    permissions:\n      unconfined: true\n"


def confine(world, content, edit=None, **permissions):
    """Apply a manifest and write permissions into it. Applying it again must then give exactly those."""
    path = world.work / "remit.yaml"
    old = next(each.task for each in world.apply_text(content) if each.task.name == "job").definition
    if edit:
        edit(path)
    learned = permissions or {"write": (str(world.work / "out"),), "network": ("example.com:8443",)}
    wanted = replace(old, permissions=Permissions(secrets=old.permissions.secrets, **learned), limits=CONFINED_LIMITS)
    builder = DefinitionBuilder(world.work, PathResolver(world.home, world.session.person), world.session.config)
    write_permissions(path, "job", wanted, builder)
    changed = [each.task for each in apply_file(world.session, path) if each.change != "unchanged"]
    assert [task.revision.text for task in changed] == [wanted.to_text()]
    return path.read_bytes()


@pytest.mark.parametrize("case", CASES)
def test_only_the_permissions_change(world, case):
    before, after = CASES[case]
    assert confine(world, before).decode() == after


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("case", ["block, with comments", "inherited from the defaults", "JSON"])
def test_line_ends_and_encodings_are_kept(world, case, encoding):
    before, after = (text.replace("\n", "\r\n").encode(encoding) for text in CASES[case])
    assert confine(world, before) == after


def test_a_task_that_needs_nothing(world):
    assert confine(world, UNCONFINED, read=()).decode() == UNCONFINED.replace("true", "false")


@pytest.mark.parametrize("content", [UNCONFINED, CASES["JSON"][0]])
def test_odd_paths_stay_text(world, content):
    names = ["a\nunconfined: true", "\x1b[31mred", "~x", "no", "# x", "a, b]", "é\u2028\x85\U000e0041", "1", "null"]
    written = confine(world, content, write=tuple(sorted(str(world.work / name) for name in names))).decode()
    assert written.replace("\n", "").isprintable()
    assert content is UNCONFINED or len(json.loads(written)["tasks"]["job"]["permissions"]["write"]) == len(names)


def test_a_link_and_the_files_mode_are_kept(world):
    def link(path):
        path.rename(real := world.root / "real.yaml")
        real.chmod(0o640)
        path.symlink_to(real)

    confine(world, UNCONFINED, link)
    assert (world.work / "remit.yaml").is_symlink() and (world.root / "real.yaml").stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("content", "edited", "reason"),
    [
        (UNCONFINED.replace("job:", "job: &base") + "  b: {<<: *base}\n", None, "b shares its keys through an anchor"),
        (UNCONFINED.replace("ions:", "ions: &p") + "  b: {shell: ls, permissions: *p}\n", None, "b shares its keys"),
        (UNCONFINED, UNCONFINED.replace("ls", "pwd"), "differs from it in shell"),
        (UNCONFINED, UNCONFINED.replace("job", "other"), "no longer has a task named job"),
        (UNCONFINED, "tasks: [", "remit.yaml:1"),
    ],
)
def test_a_file_that_cannot_be_edited_safely_is_left_alone(world, content, edited, reason):
    with pytest.raises(BadInput, match=reason):
        confine(world, content, lambda path: path.write_text(edited or content))
    assert os.listdir(world.work) == ["remit.yaml"] and (world.work / "remit.yaml").read_text() == (edited or content)

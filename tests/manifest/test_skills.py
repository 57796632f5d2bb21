"""The key `skills`: what is pinned, how a change is shown, and what is refused."""

import os
import re

import pytest

from remit.control.approval.approve import GrantTerms, make_offers
from remit.control.approval.review import build_reviews
from remit.control.queries import inspect
from remit.control.tasks import drafting, drift, propose
from remit.manifest.writer import build_manifest, to_yaml
from remit.model.errors import BadInput
from remit.model.limits import SKILLS_BYTES
from remit.model.skills.front_matter import change_keys, read_key

TASK = {"prompt": "Write the report.", "model": "ollama:any"}
SKILL = "---\nname: report\ndescription: Writes reports.\n---\nUse short sentences.\n"


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def get_task(world, name="job"):
    return inspect.get_task(world.session, name).task


@pytest.fixture
def skills(world):
    files = {"SKILL.md": SKILL, "scripts/run.sh": "#!/bin/sh\r\n\techo hi \n\n", "logo.png": b"\x89\0", "empty": ""}
    write(world.work / "skills/report", files | {".env": "A=b", "scripts/__pycache__/x.pyc": b"\0"})
    write(world.work / "skills", {"Tidy Up/skill.md": "\ufeff---\r\ndescription: >\r\n  Use when: messy.\r\n---\r\n"})
    write(world.work / "skills", {"README.md": "Our skills."})
    (world.work / "skills/report/scripts/run.sh").chmod(0o755)
    return world.work / "skills"


def test_a_folder_of_skills_is_pinned_and_an_export_needs_no_folder(world, skills):
    world.apply(job=TASK | {"skills": "skills"}, other=TASK | {"skills": ["skills/report/", "skills/report/SKILL.md"]})
    tidy, report = get_task(world).definition.skills
    assert (tidy.name, tidy.description, list(tidy.files)) == ("Tidy-Up", "Use when: messy.", ["SKILL.md"])
    assert (report.other_paths, report.executable) == (["empty", "logo.png", "scripts/run.sh"], ("scripts/run.sh",))
    exported = to_yaml(build_manifest({name: get_task(world, name).definition for name in ("job", "other")}))
    skills.rename(world.root / "gone")
    assert exported.count("Use short sentences.") == 1
    assert [result.change for result in world.apply_text(exported)] == ["unchanged"] * 2


def test_an_edit_names_the_skills_and_keeps_them(world, skills):
    world.apply(job=TASK | {"skills": ["skills/report"]})
    keys = drafting.strip_default_keys(world.session, before := get_task(world))
    assert keys["skills"] == [{"name": "report"}]
    edited = propose.revise_task(world.session, "job", keys | {"prompt": "Again."}, 1).task
    assert edited.definition.skills == before.definition.skills


def test_a_change_is_drift_until_it_is_applied_and_then_a_diff_to_review(world, skills):
    world.enabled(**TASK, skills=["skills/report"])
    write(skills / "report", {"SKILL.md": SKILL.replace("short", "long"), "logo.png": b"\x89\0\0", "new.md": "New."})
    (skills / "report/empty").unlink()
    assert "has been edited since" in drift.find_drift(world.session, get_task(world)).message
    assert world.state()[0] == "enabled"
    world.apply(job=TASK | {"schedule": "every 1m", "permissions": {"unconfined": True}, "skills": ["skills/report"]})
    [review] = build_reviews(world.session, make_offers(world.session, ["job"], GrantTerms()))
    assert world.state()[0] == "draft"
    assert [line[:40] for line in review.diff if not line.startswith(("@@ -", " "))] == [
        "@@ skill report/SKILL.md @@",
        "-Use short sentences.",
        "+Use long sentences.",
        "@@ skill report/empty (removed) @@",
        "@@ skill report/logo.png @@",
        "-[2 bytes that are not text, with the SH",
        "+[3 bytes that are not text, with the SH",
        "@@ skill report/new.md (added) @@",
        "+New.",
    ]


@pytest.mark.parametrize(
    ("entry", "files", "words"),
    [
        ("skills/reprot", {}, "skills/reprot. Did you mean 'report'?"),
        ("skills/report/scripts", {}, "is no skill: it has no SKILL.md"),
        ("bad", {"SKILL.md": "# Only a title"}, "does not say what it is for"),
        ("bad", {"SKILL.md": SKILL.encode("utf-16")}, "Save it as UTF-8"),
        ("bad", {"SKILL.md": SKILL + "More."}, "two different skills are named report"),
        ("bad", {"SKILL.md": SKILL, "big": b"x" * SKILLS_BYTES}, "come to over 4 MiB"),
        ("bad", {"SKILL.md": SKILL, "a.sh": "\nT=ghp_" + "a1B2c3" * 6}, "line 2 of a.sh seems to hold"),
        ({"name": "other"}, {}, "has no skill other to keep"),
        ({"name": "x", "files": {"SKILL.md": SKILL, "../up": ""}}, {}, "not a path within its folder"),
        ({"name": "x", "files": {"SKILL.md": SKILL, "SKILL.md/a": ""}}, {}, "lies inside another file"),
        ({"name": "../x", "files": {"SKILL.md": SKILL}}, {}, "a skill's name is up to 64 letters"),
        ({"foldr": "skills"}, {}, "Did you mean 'folder'?"),
    ],
    ids=range(12),
)
def test_what_is_no_skill_is_refused(world, skills, entry, files, words):
    write(world.work / "bad", files)
    with pytest.raises(BadInput, match=re.escape(words)):
        world.apply(job=TASK | {"skills": ["skills/report", entry]})


@pytest.mark.parametrize(("target", "words"), [("../README.md", "leads out of the skill"), (".", "in a circle")])
def test_a_link_may_lead_to_a_skill_but_not_out_of_one(world, skills, target, words):
    os.symlink(skills / "report", world.work / "linked")
    world.apply(job=TASK | {"skills": ["linked"]})
    os.symlink(target, skills / "report/link")
    with pytest.raises(BadInput, match=words):
        world.apply(job=TASK | {"skills": ["linked"]})


def test_only_an_agent_has_skills_and_a_caller_from_afar_cannot_name_a_folder(world, skills):
    world.apply_text("{defaults: {skills: skills}, tasks: {job: {shell: date}}}")
    assert "skills" not in world.task()["definition"]
    with pytest.raises(BadInput, match="applies only to a task with a `prompt`"):
        world.apply(job={"shell": "date", "skills": "skills"})
    with pytest.raises(BadInput, match="files are read only by a command"):
        propose.build_proposal(world.session, "new", TASK | {"skills": [str(skills)]})


def test_a_standalone_check_reads_the_skills_that_lie_with_the_manifest(remit):
    remit.manifest(job=TASK | {"skills": ["~/only/there", {"name": "kept"}, "missing"]})
    [fault] = remit.json("check", "--standalone", remit.work, expect=2)["faults"]
    assert f"there is no skill at {remit.work}/missing" in fault["message"]


@pytest.mark.parametrize("written", ["It's: so", "'It''s: so'", '"It\'s: so"', "|-\n  It's:\n  so", "It's:\n so\n# no"])
def test_front_matter_is_read_and_changed_as_people_write_it(written):
    text = f"---\nmodel:\n  - a\ndescription: {written}\n'hooks' : {{}}\n---\nmodel: kept\n"
    assert read_key(text, "description") == "It's: so"
    assert change_keys(text, drop=["model", "hooks"]) == f"---\ndescription: {written}\n---\nmodel: kept\n"

"""A person with no tasks is offered the recipes, and each makes the same task as its manifest does."""

import re
import tarfile

from remit.web.task_templates import load_templates
from tests.support.receivers import Hook


def test_each_template_saves_as_the_task_that_its_recipe_has(world, person):
    offered = re.findall(r'href="/new\?template=(\w+)"', person.get("/"))
    assert offered == list(load_templates()) and len(offered) >= 3
    with Hook() as hook:
        world.configure(f'[github]\nurl = "{hook.url}"')
        for name, template in load_templates().items():
            assert person.get(f"/new?template={name}").count("Make this your own") == len(template.to_change) > 0
            person.post("/new", **template.fields)
            world.apply_text(template.recipe.text)
            assert world.task(template.fields["name"])["revision"] == 1
        review = person.get("/tasks/triage/review")
    assert "ANTHROPIC_API_KEY" in review and "GITHUB_TOKEN" in review
    assert load_templates()["monitor"].to_change == ("permissions.network", "precheck")
    assert 'id="templates"' not in person.get("/")


def test_the_first_template_works_as_it_is(world, person):
    (world.work / "notes.txt").write_text("kept")
    person.post("/new", **load_templates()["backup"].fields)
    world.approve("backup")
    assert world.run("backup")["status"] == "succeeded"
    [archive] = (world.work / "backups").iterdir()
    with tarfile.open(archive) as opened:
        assert "./notes.txt" in opened.getnames()


def test_a_template_leaves_the_model_to_a_config_that_has_one(world, model, person):
    assert 'value="anthropic:' in person.get("/new?template=briefing")
    world.configure('[agent]\nmodel = "scripted:any"')
    assert 'value="anthropic:' not in person.get("/new?template=briefing")

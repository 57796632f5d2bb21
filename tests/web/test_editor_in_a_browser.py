"""The task editor in a browser: every field, and what becomes of typed text on Back and on a reload."""

import re

from playwright.sync_api import expect

from remit.control.tasks import propose
from tests.support.receivers import Hook
from tests.web.test_in_a_browser import sign_in

SKILL = "---\nname: style\ndescription: How we write.\n---\nBe brief.\n"
TYPED = {
    "name": "fixer",
    "prompt": "Fix it.",
    "model": "scripted:big, scripted:small",
    "schedule": "every 1h",
    "next_run.min": "5m",
    "next_run.max": "1d",
    "permissions.credentials": "SHOP_TOKEN=shop.example",
    "permissions.tools": "shell, read_file",
    "notify.to": "ops",
    "notify.attach": "*.csv\nweekly report.pdf",
    "setup.shell": "npm ci",
    "setup.network": "packages.example",
    "setup.secrets": "NPM_TOKEN",
    "setup.credentials": "MIRROR=packages.example",
    "verify": "npm test",
    "verify_retries": "1",
    "parameters.1.name": "city",
    "parameters.1.default": "New York",
    "parameters.1.choices": "New York, Berlin",
    "parameters.2.name": "days",
    "parameters.2.default": "7",
    "skills.new": SKILL,
    "repository.source": "github:acme/shop",
    "permissions.github.comment": "2",
    "permissions.github.labels": "bug, needs info",
    "github.command": "/fix",
}
CHOSEN = {"parameters.2.type": "integer", "repository.when_open": "skip", "repository.lfs": "false"}
TICKED = ("permissions.pull_request", "permissions.github.read", "permissions.github.confirm", "pin")
STORED = {
    "model": ["scripted:big", "scripted:small"],
    "next_run": {"min": "5m", "max": "1d"},
    "setup": {"shell": "npm ci", "network": ["packages.example"], "secrets": ["NPM_TOKEN"]}
    | {"credentials": {"MIRROR": "packages.example"}},
    "verify_retries": 1,
    "pin": True,
    "parameters": {
        "city": {"default": "New York", "choices": ["New York", "Berlin"]},
        "days": {"type": "integer", "default": 7},
    },
    "skills": [{"name": "style", "files": {"SKILL.md": SKILL}}],
    "repository": {"source": "github:acme/shop", "when_open": "skip", "lfs": False},
}


def control(page, name):
    return page.locator(f'#editor [name="{name}"]')


def save(page):
    page.get_by_role("button", name=re.compile("^Save")).click()
    page.wait_for_load_state()


def leave_and_come_back(page):
    page.get_by_role("link", name="Spend").click()
    page.wait_for_url("**/spend")
    page.go_back()


def test_the_fields_make_a_task_that_they_then_give_back_whole(world, model, page, http):
    with Hook() as hook:
        world.configure(f'[channels.ops]\nwebhook = "{hook.url}"\n[github]\nurl = "{hook.url}"')
        sign_in(page, http)
        page.goto(f"{http.url}/new")
        page.get_by_label("Ask an agent").check()
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        expect(control(page, "parameters.2.name")).to_be_hidden()
        for name, text in TYPED.items():
            control(page, name).fill(text)
        for name, value in CHOSEN.items():
            control(page, name).select_option(value)
        for name in TICKED:
            control(page, name).check()
        for event in ("reply", "issue.commented"):
            page.get_by_label(event).check()
        expect(page.locator("#preview")).to_contain_text("issue.commented")
        leave_and_come_back(page)
        expect(page.locator("#restored")).to_be_visible()
        page.get_by_role("button", name="Try it once").click()
        page.get_by_role("button", name="Back to the form").click()
        save(page)
        expect(page.locator("#done")).to_contain_text("Saved as a draft.")
        stored = world.task("fixer")["definition"]
        assert {key: stored[key] for key in STORED} == STORED
        assert (stored["github"]["events"], stored["github"]["command"]) == (["issue.commented", "reply"], ["/fix"])
        assert stored["notify"]["attach"] == ["*.csv", "weekly report.pdf"]
        rights = {"read": True, "comment": 2, "labels": ["bug", "needs info"], "confirm": True}
        assert stored["permissions"]["github"] == rights
        page.goto(f"{http.url}/tasks/fixer/edit")
        expect(control(page, "more")).to_have_value("")
        save(page)
        expect(page.locator("#done")).to_have_text("Nothing had changed, so nothing was saved.")
        page.goto(f"{http.url}/new")
        expect(control(page, "name")).to_have_value("")


def test_typed_text_comes_back_with_the_revision_that_it_was_typed_over(world, page, http):
    world.apply(job={"shell": "true"})
    sign_in(page, http)
    page.goto(f"{http.url}/tasks/job/edit")
    control(page, "shell").fill("echo mine")
    control(page, "description").fill("Mine")
    propose.revise_task(world.session, "job", {"shell": "echo theirs"}, 1)
    # The second time, the page that is left is the one that shows the conflict.
    for come_back in (lambda page: page.reload(), leave_and_come_back):
        come_back(page)
        expect(page.locator("#changed-since")).to_be_visible()
        expect(control(page, "description")).to_have_value("Mine")
        save(page)
        expect(page.locator("#conflict .added")).to_contain_text("echo theirs")
        expect(control(page, "shell")).to_have_value("echo mine")
        assert world.task()["definition"]["shell"] == "echo theirs"
    page.get_by_role("link", name="start again from theirs").click()
    expect(control(page, "shell")).to_have_value("echo theirs")
    expect(page.locator("#restored")).to_be_hidden()


def test_back_keeps_the_other_forms_fields_but_no_credential(world, page, http):
    sign_in(page, http)
    page.goto(f"{http.url}/settings")
    for name in ("value", "address", "token"):
        page.fill(f"#{name}", "typed")
    leave_and_come_back(page)
    expect(page.locator("#token")).to_have_value("typed")
    assert [page.input_value(f"#{name}") for name in ("value", "address")] == ["", ""]
    page.fill("#value", "typed")
    page.evaluate("dispatchEvent(new PageTransitionEvent('pagehide', {persisted: true}))")
    assert page.input_value("#value") == ""


def test_the_zone_starts_as_the_browsers(world, browser, http):
    with browser.new_context(timezone_id="Asia/Tokyo") as context:
        page = context.new_page()
        sign_in(page, http)
        page.goto(f"{http.url}/new")
        expect(page.get_by_label("Time zone")).to_have_value("Asia/Tokyo")
        page.get_by_label("Time zone").select_option("America/Argentina/Salta")
        for name, text in {"name": "job", "shell": "true", "schedule": "daily at 9:00"}.items():
            control(page, name).fill(text)
        save(page)
        expect(page.locator("#done")).to_be_visible()
    assert world.task()["definition"]["timezone"] == "America/Argentina/Salta"

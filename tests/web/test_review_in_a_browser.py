"""Approving from the pages: many drafts at once, and one with fewer rights."""

from playwright.sync_api import expect

from remit.control.tasks import propose
from tests.web.test_in_a_browser import faults_of, sign_in


def test_many_drafts_make_a_short_list_whose_ticks_outlast_a_stale_one(world, page, http):
    drafts = {f"sync-{n:02}": {"shell": f"rsync -a data/{n} /srv/copy", "schedule": f"{n} 3 * * *"} for n in range(30)}
    world.apply(**drafts, once={"shell": "true", "schedule": "2030-01-07T09:00:00Z"})
    world.advance(hours=2)
    sign_in(page, http)
    page.goto(f"{http.url}/review")
    expect(page.locator("#count")).to_contain_text("31 drafts are waiting")
    assert page.evaluate("document.documentElement.scrollHeight") < 31 * 150
    page.get_by_label("Tick all 31").check()
    page.get_by_label("sync-29", exact=True).uncheck()
    page.reload()
    expect(page.locator("output")).to_have_text("30 ticked")
    propose.revise_task(world.session, "sync-03", {"shell": "rm -r data"}, 1)
    page.get_by_role("button", name="Approve and enable").click()
    expect(page.locator("#notice")).to_contain_text("sync-03 has changed")
    expect(page.locator("output")).to_have_text("29 ticked")
    expect(page.get_by_label("sync-03", exact=True)).not_to_be_checked()
    assert world.state("sync-00") == ("draft", None)
    page.get_by_role("button", name="Approve and enable").click()
    expect(page.locator("#done")).to_contain_text("Approved 29 tasks, and enabled 28.")
    expect(page.locator("#done li")).to_have_text("once was not enabled, as its time has passed.")
    assert [world.state(name)[0] for name in ("sync-00", "sync-03", "sync-29")] == ["enabled", "draft", "draft"]
    assert faults_of(page, "approved") == []


def test_a_narrowed_grant_is_approved_at_once_and_a_widened_one_is_shown_first(world, page, http):
    asks = {"shell": "true", "permissions": {"network": ["a.example", "b.example"]}}
    world.apply(less=asks | {"schedule": "2030-01-07T09:00:00Z"}, more=asks | {"schedule": "every 1h"})
    world.advance(hours=2)
    sign_in(page, http)
    for name in ("less", "more"):
        page.goto(f"{http.url}/tasks/{name}/review")
        page.get_by_text("Narrow it, widen it").click()
        page.get_by_label("b.example").uncheck()
        if name == "more":
            page.get_by_label("Also reach a host").fill("c.example")
            page.get_by_role("button", name="Approve and enable").click()
            expect(page.locator("#amended")).to_contain_text("not approved yet")
            assert world.state("more") == ("draft", None)
        page.get_by_role("button", name="Approve and enable").click()
        expect(page.locator("#done")).to_contain_text("Approved and enabled." if name == "more" else "but not enabled")
    assert world.task("less")["grant"]["permissions"]["network"] == ["a.example"]
    assert world.task("more")["grant"]["permissions"]["network"] == ["a.example", "c.example"]


def test_toolchains_take_one_line_which_opens_to_the_paths(world, page, http, tmp_path, monkeypatch):
    folders = [tmp_path / name / "bin" for name in ("go", "node")]
    for folder in folders:
        folder.mkdir(parents=True)
    monkeypatch.setenv("PATH", f"{folders[0]}:{folders[1]}:/usr/bin:/bin")
    world.apply(job={"shell": "true"})
    sign_in(page, http)
    page.goto(f"{http.url}/tasks/job/review")
    assert f"{tmp_path}/go" not in page.inner_text("main")
    page.get_by_text("of toolchains on your PATH").click()
    assert all(str(folder.parent) in page.inner_text(".toolchains") for folder in folders)

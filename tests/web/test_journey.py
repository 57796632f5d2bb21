"""A task's whole life, in Chromium, against the real `remit serve`."""

import re
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.support.cli import wait_for
from tests.support.model_server import Hang, ModelServer, call, finish


def test_a_task_from_an_empty_page_to_its_deletion(remit, page):
    (outside := remit.root / "reports").mkdir()

    def press(name):
        page.get_by_role("button", name=name, exact=True).first.click()

    def follow(name):
        page.get_by_role("link", name=name).first.click()

    def scheduled():
        return [run for run in remit.runs("briefing") if run["trigger"] == "schedule"]

    with ModelServer(call("shell", command='echo 3 issues > "$REMIT_ARTIFACTS/count.txt"'), Hang()) as model:
        remit.configure(model.provider("scripted") + '[agent]\nmodel = "scripted:any"\n[api]\nport = 0')
        server = remit.serve()
        link = remit.json("open")["url"]
        port = re.search(r":(\d+)/", link)[1]

        page.goto(link)
        expect(page.locator("#liveness")).to_contain_text("Tasks run only while Remit is running. It is running now.")
        follow("Create your first task")
        page.get_by_label("Name", exact=True).fill("briefing")
        page.get_by_label("Ask an agent").check()
        page.get_by_label("Prompt").fill("Count the new issues.")
        page.get_by_label("Schedule").fill("every 2 blue moons")
        expect(page.locator("#preview .note")).to_contain_text("schedule")
        page.get_by_label("Schedule").fill("every 2s")
        page.get_by_label("Timeout").fill("7m")
        expect(page.locator("#preview")).to_contain_text("7m, then all of its processes are ended")
        expect(page.locator("#preview .times li")).to_have_count(5)
        press("Save as a draft")

        expect(page.locator("#state")).to_have_text("draft")
        task_page = page.url.partition("?")[0]
        for name in ("Run once", "Enable"):
            expect(page.get_by_role("button", name=name)).to_be_disabled()
        follow("Review")
        expect(page.locator("main")).to_contain_text("Count the new issues.")
        expect(page.locator(".never")).to_contain_text("change any task, grant or schedule")
        press("Approve")

        press("Run once")
        expect(page.locator(".transcript summary", has_text="shell")).to_be_visible()
        wait_for(lambda: len(model.requests) == 2)
        expect(page.locator("#status")).to_have_text("running")
        press("Cancel")
        expect(page.locator("#status")).to_contain_text("cancelled")
        expect(page.locator("#receipt")).to_contain_text("Revision 1")
        expect(page.locator("#timeline")).to_contain_text("Cancel requested by")
        with page.expect_download() as download:
            follow("count.txt")
        assert download.value.path().read_text() == "3 issues\n"

        model.play(finish("success", "There are **three** new issues."))
        page.goto(task_page)
        press("Enable")
        expect(page.locator("#unread")).to_contain_text("unread")
        follow("Inbox")
        expect(page.locator(".notice .prose strong").first).to_have_text("three")

        server.terminate()
        assert server.wait() == 0
        expect(page.locator("#connection")).to_contain_text("Remit cannot be reached")
        expect(page.get_by_role("button", name="Mark these as read")).to_be_disabled()
        before = [run for run in scheduled() if run["status"] == "succeeded"]
        model.play(lambda asked: finish() if asked.results else call("write_file", path=f"{outside}/new", content="3"))
        remit.configure(model.provider("scripted") + f"[api]\nport = {port}")
        remit.serve()
        expect(page.locator("#connection")).to_be_hidden()

        follow("Repair the grant")
        after = scheduled()
        assert [run for run in after if run["status"] == "succeeded"] == before != []
        assert len({run["due_at"] for run in after}) == len(after)
        assert not (outside / "new").exists()
        expect(page.locator("#repair")).to_contain_text(f"Write to {outside}")
        press("Approve")
        expect(page.locator("#state")).to_contain_text("needs attention")
        press("Resume")
        expect(page.locator("#state")).to_have_text("enabled")
        wait_for((outside / "new").exists)

        press("Pause")
        expect(page.locator("#state")).to_contain_text("paused")
        paused_at = datetime.now(UTC)
        wait_for(lambda: datetime.now(UTC) > paused_at + timedelta(seconds=3))
        assert [run for run in scheduled() if datetime.fromisoformat(run["due_at"]) > paused_at] == []

        follow("Delete")
        press("Delete it")
        expect(page.locator("#state")).to_have_text("deleted")
        follow("Tasks")
        expect(page.locator("#empty")).to_contain_text("Nothing is scheduled yet")
        follow("Audit")
        expect(page.locator("tbody tr").first).to_contain_text(re.compile(r"deleted\s+briefing"))

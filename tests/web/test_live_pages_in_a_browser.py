"""Pages that change while someone types or reads: the inbox, and a run's output."""

from playwright.sync_api import expect

from remit.control.runs import decide, run_actions
from remit.model.limits import MIB
from tests.support.cli import wait_for
from tests.support.model_server import call, finish, reply
from tests.web.test_in_a_browser import sign_in

TOP = "box => box.scrollTop"


def poll(page):
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def test_an_answer_outlasts_other_cards_a_reload_and_its_own_question(world, model, page, http):
    model.play(call("ask", question="Which shelf?"), finish())
    world.enable_all(job={"prompt": "File it.", "model": "scripted:any"}, deploy={"approval": "required"})
    with world.serving():
        asking = world.fire()
        wait_for(lambda: "question" in world.notices())
        waiting = world.fire("deploy")
        sign_in(page, http)
        page.goto(f"{http.url}/inbox")
        answer = page.get_by_label("Your answer")
        answer.press_sequentially("The top")
        decide.reject(world.session, waiting.id)
        poll(page)
        expect(page.get_by_role("button", name="Allow for deploy")).to_have_count(0)
        page.keyboard.type(" one")
        expect(answer).to_have_value("The top one")
        page.reload()
        expect(answer).to_have_value("The top one")
        page.goto(f"{http.url}/runs")
        page.go_back()
        expect(answer).to_have_value("The top one")
        decide.answer(world.session, asking.id, "The lowest.")
        poll(page)
        expect(page.locator(".gone")).to_contain_text("was not sent")
        expect(answer).to_have_value("The top one")
        world.advance(seconds=1)
        run_actions.cancel(world.session, world.fire("deploy").id)
        page.goto(f"{http.url}/inbox?all=1")
        settled = ["Cancelled by tester.", "Rejected by tester.", "Answered by tester."]
        expect(page.locator(".settled strong")).to_have_text(settled)
        expect(page.locator(".settled + .quoted")).to_have_text("The lowest.")


def test_a_chatty_run_can_be_scrolled_back_and_says_when_its_output_pauses(world, page, http):
    steps = ("seq -f 'first %g' 20000", "seq -f 'second %g' 40000", f"yes $(printf %0999d 0) | head -c {10 * MIB}")
    script = "".join(
        f"{step} || true; touch did{n}; until test -e go{n}; do sleep 0.05; done\n" for n, step in enumerate(steps)
    )
    world.approved(shell=script + "echo The end")
    with world.serving():
        run = world.fire()
        sign_in(page, http)
        page.goto(f"{http.url}/runs/{run.id}")
        box = page.get_by_role("group", name="Transcript")
        expect(box).to_contain_text("first 20000")
        box.evaluate("box => box.scrollTop = 5000")
        (world.work / "go0").touch()
        latest = page.get_by_role("button", name="Jump to the end")
        expect(latest).to_be_visible()
        assert box.evaluate(TOP) == 5000 and "first 20000" in box.inner_text()
        latest.click()
        expect(box).to_contain_text("second 40000")
        wait_for(lambda: box.evaluate("box => box.scrollHeight - box.scrollTop - box.clientHeight") < 8)
        (world.work / "go1").touch()
        expect(page.locator("#live-paused")).to_contain_text("The run goes on")
        (world.work / "go2").touch()
        expect(page.locator("#status")).to_have_text("succeeded")
        expect(box).to_contain_text("The end")
        expect(page.locator("#live-paused")).to_have_count(0)


def test_an_agents_command_shows_as_it_prints_and_is_kept_on_cancel(world, model, page, http):
    command = "echo Built $((6 * 7)) files; sleep 600"
    model.play(reply("## Plan\n\n- **Build** it\n- Run `make`", call("shell", command=command)))
    world.approved(prompt="Build.", model="scripted:any")
    with world.serving():
        run = world.fire()
        sign_in(page, http)
        page.goto(f"{http.url}/runs/{run.id}")
        printed = page.locator(".transcript .printed")
        expect(printed).to_contain_text("Built 42 files")
        expect(page.locator(".transcript li strong")).to_have_text("Build")
        page.get_by_role("button", name="Cancel").click()
        expect(page.locator("#status")).to_contain_text("cancelled")
        expect(printed).to_contain_text("Built 42 files\n\n[The command was stopped")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert download.value.path().read_text().count("Built 42 files") == 1


def test_a_download_keeps_its_name(world, page, http):
    names = ["Q3 report (final) [v2].csv", "Überblick & Zahlen, 100%; it's #1.txt"]
    world.approved(shell='cd "$REMIT_ARTIFACTS"; ' + "; ".join(f'echo 1 > "{name}"' for name in names))
    run = world.run()
    sign_in(page, http)
    page.goto(f"{http.url}/runs/{run['id']}")
    for name in names:
        with page.expect_download() as download:
            page.get_by_role("link", name=name).click()
        assert download.value.suggested_filename == name

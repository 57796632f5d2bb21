import re
import time

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from remit.control import lifecycle
from remit.control.accounts import signing_in
from remit.model.ids import shorten_id
from tests.support.model_server import call, finish, reply
from tests.support.receivers import Hook
from tests.support.web import Website
from tests.web.sample_home import furnish

LOOKS = (("light", 1280), ("dark", 375))


def sign_in(page, http):
    """Gives the pages' address with its key, at which no sign-in page answers first."""
    return page.goto(signing_in.create_link(http.world.session, url=http.url)).url.rstrip("/")


def faults_of(page, name):
    """At each width and in each theme."""
    faults = []
    for scheme, width in LOOKS:
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        if page.evaluate("document.documentElement.scrollWidth") > width:
            faults.append((name, width, "is wider than the window"))
        if page.evaluate("window.axe === undefined"):
            page.evaluate(Axe().axe_script)
        violations = page.evaluate("axe.run({resultTypes: ['violations']}).then(found => found.violations)")
        serious = (each for each in violations if each["impact"] in ("serious", "critical"))
        faults += [(name, scheme, each["id"], each["nodes"][0]["html"][:150]) for each in serious]
    return faults


def test_every_page_fits_and_axe_finds_nothing_serious(world, page, http):
    page.goto(http.url)
    faults = faults_of(page, "sign-in")
    pages = sign_in(page, http)
    faults += faults_of(page, "empty")
    with furnish(world) as paths:
        for name, path in (paths | {"api": "/api/v1/docs"}).items():
            site = http.url if name == "api" else pages
            assert page.goto(site + path).status == (404 if name.startswith("missing") else 200)
            faults += faults_of(page, name)
            if name != "api":
                assert not re.search(r"remit (?!serve|worker)[a-z]+|--(yes|allow)", page.inner_text("main")), name
    assert faults == []


def test_hostile_text_runs_nothing_and_loads_nothing(world, model, page, http):
    with Website() as elsewhere:
        url = f"http://127.0.0.1:{elsewhere.port}"
        attack = (
            f"</textarea></pre>\"'><script>window.pwned=1</script><img src={url}/a onerror=window.pwned=1>\n\n"
            f"![x]({url}/b) [y](javascript:window.pwned=1) <svg onload=window.pwned=1> {{{{ 7*7 }}}}"
        )
        script = """printf %s "$ATTACK" > "$REMIT_ARTIFACTS/<img src=x>.html"; echo "$ATTACK" """
        model.play(reply(attack, call("shell", command=script)), finish("success", attack))
        world.approved(prompt=attack, description=attack, model="scripted:any", env={"ATTACK": attack})
        run, asked = world.run(), []
        page.on("request", lambda request: asked.append(request.url))
        pages = sign_in(page, http)
        for path in ("/tasks/job", "/tasks/job/edit", "/tasks/job/review", "/tasks/job/revisions/1", "/inbox", "/runs"):
            assert "window.pwned" in page.goto(pages + path).text()
            assert page.locator("main :is(script, img, [onload], [onerror], [href^=javascript])").count() == 0
        page.goto(f"{http.url}/?q={attack}")
        page.goto(f"{http.url}/runs/{run['id']}")
        assert page.locator("main :is(script, img, [onload], [onerror], [href^=javascript])").count() == 0
        with page.expect_download() as download:
            page.locator("#artifacts a").click()
        assert download.value.path().read_text() == attack
        assert page.evaluate("window.pwned") is None
        assert [url for url in asked if not url.startswith(http.url)] == []


def test_an_untouched_form_saves_no_new_revision(world, model, page, http):
    world.enable_all(
        plain={"shell": "\n  echo 'é\u200b'\t\n\n", "env": {"A": "1.10", "B": ""}, "retries": 2, "description": "a\nb"},
        argv={"shell": ["echo", "x\r\ny"], "after": {"task": "plain", "on": "failure"}, "approval": "required"},
        agent={"prompt": "Look.\r\n", "model": "scripted:any", "budget": {"run": 0.25, "day": 3}, "github": "push"}
        | {"permissions": {"write": ["."], "network": "any", "tools": ["shell"]}, "schedule": "0 9 * * 1"},
    )
    sign_in(page, http)
    for name in ("plain", "argv", "agent"):
        page.goto(f"{http.url}/tasks/{name}/edit")
        page.get_by_role("button", name="Save as a draft").click()
        expect(page.locator("#done")).to_have_text("Nothing had changed, so nothing was saved.")


def test_an_update_keeps_the_focus_and_what_is_being_typed(world, page, http):
    world.enabled("first")
    sign_in(page, http)
    page.get_by_label("Search tasks").press_sequentially("half")
    world.enabled("another")
    lifecycle.pause(world.session, "first")
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(page.locator("tbody .pill")).to_have_text(["enabled", "paused"])
    page.keyboard.type(" a word")
    expect(page.get_by_label("Search tasks")).to_have_value("half a word")


def test_an_allow_button_that_comes_under_the_pointer_takes_no_click(world, page, http):
    world.enable_all(one={"approval": "required"}, two={"approval": "required"})
    world.fire("one")
    page.clock.install()
    sign_in(page, http)
    page.goto(f"{http.url}/inbox")
    page.clock.pause_at(time.time() + 600)
    place = page.get_by_role("button", name="Allow for one").bounding_box()
    world.fire("two")
    page.wait_for_load_state("networkidle")
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(page.get_by_role("button", name="Allow for two")).to_have_attribute("data-moved", "")
    page.mouse.click(place["x"] + 9, place["y"] + 9)
    assert page.url.endswith("/inbox") and world.outcomes("two") == ["waiting"]
    page.clock.run_for(1_500)
    page.mouse.click(place["x"] + 9, place["y"] + 9)
    expect(page.locator("#status")).to_have_text("queued")


def test_the_keyboard_alone_approves_a_task_and_enter_in_a_field_does_not(world, page, http):
    world.apply(job={"shell": "true"})
    sign_in(page, http)
    page.goto(f"{http.url}/tasks/job/review")

    def tab_to(text):
        for _ in range(40):
            page.keyboard.press("Tab")
            if page.evaluate("(document.activeElement.labels?.[0] ?? document.activeElement).innerText") == text:
                return
        raise AssertionError(f"{text} cannot be reached")

    tab_to("Narrow it, widen it, or set an expiry")
    page.keyboard.press("Enter")
    tab_to("Also reach a host")
    page.keyboard.type("example.com\n")
    expect(page.locator(".rights")).to_contain_text("example.com")
    assert world.state() == ("draft", None)
    tab_to("Approve")
    page.keyboard.press("Enter")
    expect(page.locator("#state")).to_have_text("ready")
    assert world.task()["grant"]["permissions"]["network"] == ["example.com"]


def test_a_link_in_a_channels_message_opens_its_page_in_a_new_tab(world, page, http):
    with Hook() as hook:
        world.configure(f'[api]\nurl = "{http.url}"\n[channels.ops]\nwebhook = "{hook.url}"')
        world.enabled(shell="exit 3", notify="ops")
        with world.serving():
            run = world.fire()
            [sent] = hook.wait_for()
    link = re.search(r"See the run: (http://[\w.:/]+)", sent.body.decode())[1]
    sign_in(page, http)
    tab = page.context.new_page()
    tab.set_content(f'<a href="{link}">See the run</a>')
    tab.click("a")
    expect(tab.locator("h1")).to_have_text(f"Run {shorten_id(run.id)}")
    expect(tab).to_have_url(link)

"""A browser sends a host's cookies to all of its ports. What another port gets is no use, and the pages work."""

import re

import pytest
from playwright.sync_api import expect

from remit.control.accounts import signing_in, tokens
from remit.model.access.tokens import TokenKind
from remit.web.routing import cookie_name
from tests.support.pages import Person
from tests.support.served import member
from tests.support.web import Website
from tests.web.test_access import ROUTES, at

PRYING = b"""<script>
async function pry(remit) {
  const found = [document.cookie, document.referrer, JSON.stringify(localStorage)];
  const attempt = async (action) => { try { found.push(String(await action())); } catch {} };
  await attempt(async () => (await fetch(remit, { credentials: "include" })).text());
  const opened = window.open(remit);
  await new Promise((done) => setTimeout(done, 300));
  await attempt(() => opened.location.href);
  await attempt(() => opened.localStorage.pageKey);
  return [...found, ...performance.getEntries().map((entry) => entry.name)].join(" ");
}
</script>"""


def sign_in(page, http):
    page.goto(signing_in.create_link(http.world.session, url=http.url))


def test_what_another_port_receives_reads_nothing_and_does_nothing(world, page, http):
    world.enabled("private-name")
    sign_in(page, http)
    key = page.evaluate("localStorage.pageKey")
    with Website() as other:
        other.pages["/"] = (200, {"Content-Type": "text/html"}, PRYING)
        page.evaluate("address => location.assign(address)", f"http://127.0.0.1:{other.port}/")
        page.wait_for_url(f"**:{other.port}/")
        learnt = page.evaluate("remit => pry(remit)", http.url) + "".join(f"{a} {b}" for a, b in other.requests)
    cookie = other.requests[0][1]["Cookie"]
    assert cookie_name(http.service) in cookie and key[2:] not in learnt and "private-name" not in learnt

    thief = http.anonymous(Cookie=cookie, Origin=http.url, Referer=f"{http.url}/", **{"Sec-Fetch-Site": "same-origin"})
    for method, path in (*ROUTES, ("GET", "/sign-in"), ("GET", "/nothing"), ("GET", "/api/v1/tasks")):
        for prefix in ("", f"/~{'0' * 32}"):
            answer = thief.request(method, prefix + at(path, "private-name"), data={"revision": 1})
            assert answer.status_code in (401, 404) or path == "/sign-in", path
            assert not re.search(f"{key[2:]}|private-name|csrf", answer.text + str(answer.headers)), path
    assert http.anonymous().get(f"{key}/").status_code == 401
    assert thief.get(f"{key}/").status_code == 200
    assert world.state("private-name") == ("enabled", None)


def test_a_members_link_gives_no_key_for_a_stolen_cookie(world, http, person):
    member(world)
    thief = http.anonymous(Cookie="=".join(*person.client.cookies.items()))
    given = thief.get(signing_in.create_link(world.session, "second", http.url)).headers["location"]
    assert person.key not in given and thief.get(given).status_code == 401
    person.get("/")


def test_a_cookie_from_before_there_were_keys_opens_nothing(world, http):
    with world.store.write() as tx:
        owner = tx.owners.get_first()
        text = "remit_" + "a" * 40
        tokens.issue(tx, "owner", owner, "browser", TokenKind.BROWSER, owner.scopes, signing_in.BROWSER_LIFE, text)
    name = cookie_name(http.service)
    for cookie, path in ((text, "/"), (text[:-32], f"/~{text[-32:]}/")):
        assert "remit open" in http.anonymous(Cookie=f"{name}={cookie}").get(path).text
    http.anonymous(Cookie=f"{name}={text}").get(signing_in.create_link(world.session, url=http.url))
    assert [each.status for each in tokens.list_tokens(world.session)] == ["live", "revoked"]


def test_every_link_and_form_has_the_key_and_no_text_gets_it(world, http):
    world.approved(shell="echo ' href=\"/runs\"'")
    person, run = Person(http), world.run()
    for path in ("/", "/settings", "/new", "/tasks/job", f"/runs/{run['id']}", "/tasks/missing"):
        page = person.client.get(path).text
        assert re.findall(r'(?:href|action|poll)="/(?!~|static/|api/)[^"]*"', page) == [], path
        assert page.count(person.key) == page.count(f'="{person.key}/') > 0


def test_plain_addresses_new_tabs_reloads_and_back_all_work(world, page, http):
    world.approved()
    sign_in(page, http)
    tab = page.context.new_page()
    tab.goto(f"{http.url}/tasks/job/edit?x=1#editor")
    expect(tab.locator("#editor")).to_be_visible()
    assert tab.url == f"{http.url}/tasks/job/edit?x=1#editor"

    page.set_viewport_size({"width": 800, "height": 300})
    page.goto(f"{http.url}/~abc/new")
    page.locator("[name=shell]").fill("half-typed")
    page.get_by_role("link", name="Runs", exact=True).click()
    expect(page).to_have_url(f"{http.url}/runs")
    page.go_back()
    expect(page.locator("[name=shell]")).to_have_value("half-typed")
    expect(page).to_have_url(f"{http.url}/new")

    page.evaluate("scrollTo({top: 200, behavior: 'instant'})")
    page.reload()
    page.wait_for_function("() => scrollY === 200")
    page.get_by_role("link", name="Inbox").dispatch_event("contextmenu")
    expect(page.get_by_role("link", name="Inbox")).to_have_attribute("href", f"{http.url}/inbox")

    page.goto(f"{http.url}/settings")
    page.get_by_role("button", name="Sign out").click()
    expect(page.locator("h1")).to_have_text("Sign in to Remit")
    tab.reload()
    expect(tab.locator("h1")).to_be_visible()
    expect(tab.locator("h1")).to_have_text("Sign in to Remit")


@pytest.fixture
def scriptless(browser):
    context = browser.new_context(java_script_enabled=False)
    yield context.new_page()
    context.close()


def test_links_forms_and_downloads_need_no_script(world, scriptless, http):
    page = scriptless
    world.enabled(shell="echo printed")
    run = world.run()
    sign_in(page, http)
    page.get_by_role("link", name="job", exact=True).first.click()
    page.reload()
    page.get_by_role("button", name="Pause").click()
    assert world.state()[0] == "paused"
    page.locator(f"a[href*='{run['id']}']").first.click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert "printed" in download.value.path().read_text()

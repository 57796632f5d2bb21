"""Channels, deliveries and secrets in the settings, on a phone's screen."""

from playwright.sync_api import expect

from remit.control import secrets
from remit.control.accounts import signing_in
from remit.control.webhooks import webhook_secrets
from tests.support.receivers import Hook


def open_on_a_phone(page, http, path):
    page.set_viewport_size({"width": 375, "height": 667})
    page.goto(page.goto(signing_in.create_link(http.world.session, url=http.url)).url.rstrip("/") + path)


def press(page, name):
    page.get_by_role("button", name=name).or_(page.get_by_role("link", name=name)).first.click()


def expect_to_see(page, text):
    expect(page.get_by_text(text).first).to_be_in_viewport()


def test_a_channel_is_added_mended_and_removed(world, page, http):
    with Hook((404, {}, b"no such topic")) as hook:
        open_on_a_phone(page, http, "/settings")
        page.get_by_label("Name of the channel").fill("phone")
        page.get_by_label("Address", exact=True).fill(hook.url + "/wr0ng-t0ken")
        press(page, "Add and test")
        expect_to_see(page, "no such topic")
        assert "wr0ng-t0ken" not in page.content()
        page.get_by_label("Address", exact=True).fill(hook.url)
        press(page, "Replace and test")
        expect_to_see(page, "the test message arrived")
        hook.statuses = [503, (400, {}, b"too long")]
        press(page, "Send a test")
        expect_to_see(page, "The test did not reach phone")
        world.ran(shell="false")
        press(page, "Settings")
        expect(page.locator("#deliveries")).to_contain_text("too long")
        press(page, "Resend")
        expect_to_see(page, "on its way again")
        world.tick()
        assert hook.requests[-1].json == hook.requests[-2].json
    press(page, "Remove phone")
    expect_to_see(page, "Messages from job will no longer be sent there")
    press(page, "Remove it")
    expect_to_see(page, "The channel is removed")


def test_a_secret_is_not_replaced_or_deleted_without_a_word(world, page, http):
    world.configure('[channels.ops]\nwebhook = "https://hooks.example/${TOPIC}"')
    secrets.put(world.session, "TOPIC", "first-value")
    open_on_a_phone(page, http, "/settings")
    expect(page.locator("#secrets")).to_contain_text("used by the channel ops")
    page.get_by_label("Name of the secret").fill("TOPIC")
    page.get_by_label("Value", exact=True).fill("second-value")
    press(page, "Set secret")
    expect_to_see(page, "already a secret named TOPIC")
    assert secrets.reveal(world.session, ["TOPIC"]) == {"TOPIC": "first-value"}
    page.get_by_label("New value of TOPIC").fill("second-value")
    press(page, "Replace the secret")
    expect_to_see(page, "The secret is replaced")
    assert secrets.reveal(world.session, ["TOPIC"]) == {"TOPIC": "second-value"}
    press(page, "Delete TOPIC")
    expect_to_see(page, "Alerts will stop")
    press(page, "Delete it")
    expect(page.locator("#channels")).to_contain_text("It needs TOPIC")
    page.get_by_label("Name of the token").fill("ci")
    page.get_by_label("Expires after").fill("soon")
    press(page, "Create token")
    expect(page.locator("#tokens-fault")).to_be_in_viewport()


def test_reloading_the_page_of_a_new_webhook_secret_keeps_the_secret(world, page, http):
    world.approved(webhook=True)
    open_on_a_phone(page, http, "/tasks/job/webhook")
    press(page, "Make a new secret")
    shown = page.inner_text("#new-secret")
    expect_to_see(page, webhook_secrets.describe(world.session, "job").url)
    page.reload()
    expect_to_see(page, "Nothing was changed")
    assert webhook_secrets.reveal_secret(world.home, webhook_secrets.describe(world.session, "job").stored) == shown


def test_a_confirmation_is_in_view_each_time_and_a_reload_keeps_the_place(page, http):
    open_on_a_phone(page, http, "/settings")
    for name in ("FIRST", "SECOND"):
        page.get_by_label("Name of the secret").fill(name)
        page.get_by_label("Value", exact=True).fill("a-long-value")
        page.evaluate("scrollTo(0, document.querySelector('#set-secret').offsetTop)")
        press(page, "Set secret")
        expect(page.locator("#secrets")).to_contain_text(name)
        page.wait_for_load_state()
        expect_to_see(page, "The secret is set")
    page.locator("#tokens").scroll_into_view_if_needed()
    page.reload()
    expect(page.locator("#tokens")).to_be_in_viewport()

import logging
import subprocess
import sys

import pytest
from pydantic import ValidationError

from remit.channels.settings import ChannelSettings, check_channel
from remit.model.errors import BadInput
from remit.validation import first_fault


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({}, "either"),
        ({"webhook": "https://a.example", "url": "ntfy://t0ken"}, "either"),
        ({"webhook": "a.example/t0ken"}, "http://"),
        ({"webhook": "https://a.example:t0ken/"}, "http://"),
        ({"url": "t0ken"}, "Apprise URL"),
        ({"url": "ntfy://t0ken\nntfy://b"}, "one line"),
        ({"url": "ntfy://${TOPIC"}, "not closed"),
        ({"url": "ntfy://${t0ken-1}"}, "secret's name"),
        ({"url": "ntfy://t0ken", "secret": "KEY"}, "signs a `webhook`"),
        ({"webhook": "https://a.example", "secret": "t0ken=="}, "secret's name"),
    ],
)
def test_a_fault_is_explained_without_the_token(given, said):
    with pytest.raises(ValidationError) as raised:
        ChannelSettings(**given)
    _, fault = first_fault(raised.value, ChannelSettings)
    assert said in fault and "t0ken" not in fault


@pytest.mark.parametrize(
    ("key", "address", "shown"),
    [
        ("webhook", " HTTPS://me:t0ken@Hooks.example:8443/t0ken?k=t0ken ", "webhook at hooks.example"),
        ("webhook", "${HOOK}", "webhook at ${HOOK}"),
        ("url", "${CHAT}", "service at ${CHAT}"),
        ("url", "slack://t0ken/t0ken/t0ken", "slack"),
        ("url", "tgram://123:t0ken/42", "tgram"),
        ("url", "pover://user@t0ken.t0ken", "pover"),
        ("url", "ntfy://t0ken", "ntfy"),
        ("url", "ntfys://ntfy.example/t0ken", "ntfys at ntfy.example"),
        ("url", "mailtos://me:t0ken@mail.example?to=a@b.example", "mailtos at mail.example"),
    ],
)
def test_only_the_service_and_host_are_shown(key, address, shown):
    settings = ChannelSettings(**{key: address})
    assert settings.safe_description == shown
    assert "t0ken" not in repr(settings)


def test_secrets_are_encoded_only_as_a_login_or_a_parameter():
    settings = ChannelSettings(webhook="https://me:${A}@h.example/${B}?k=${A}", secret="KEY")
    assert settings.secret_names == ("A", "B", "KEY")
    address = settings.fill_address({"A": "p@ss/w#rd\r\n", "B": "x/y:z"})
    assert address == "https://me:p%40ss%2Fw%23rd@h.example/x/y:z?k=p%40ss%2Fw%23rd"


@pytest.mark.parametrize("url", ["nosuch://t0ken", "slack://t0ken", "tgram://t0ken", "https://a.example/t0ken"])
def test_check_quietly_refuses_what_apprise_cannot_use(url, caplog):
    caplog.set_level(logging.DEBUG)
    with pytest.raises(BadInput, match="Apprise cannot use") as raised:
        check_channel(ChannelSettings(url=url))
    assert "t0ken" not in raised.value.message + caplog.text


def test_check_uses_secrets_when_it_has_them():
    chat = ChannelSettings(url="${CHAT}")
    check_channel(chat)
    check_channel(chat, {"CHAT": "https://hooks.slack.com/services/T1/B2/c3"})
    with pytest.raises(BadInput, match="remit secret set CHAT"):
        check_channel(chat, {})
    with pytest.raises(BadInput, match="not base64"):
        check_channel(ChannelSettings(webhook="https://a.example", secret="KEY"), {"KEY": "whsec_!!!"})


def test_importing_loads_no_library():
    code = "import sys, remit.channels.send; sys.exit(bool({'apprise', 'httpx2', 'requests'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

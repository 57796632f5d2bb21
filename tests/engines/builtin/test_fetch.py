"""The fetch tool, against this file's own sites. No name server is asked."""

import gzip
import os
import threading

import pytest
import trustme

from remit.engines.builtin import fetch
from remit.engines.builtin.download import BODY_BYTES
from remit.model.access.permissions import AGENT_TOOLS, Permissions
from remit.model.outcome import Reason
from tests.engines.builtin.agent import KEY
from tests.engines.builtin.test_documents import files_in, make_pdf
from tests.support.model_server import ModelServer, call, finish, reply
from tests.support.web import Names, Website

LOCAL = "127.0.0.1"


@pytest.fixture(autouse=True)
def names(monkeypatch):
    monkeypatch.setattr(fetch, "look_up", names := Names({"a.test": [LOCAL], "b.test": [LOCAL]}))
    return names


@pytest.fixture
def site():
    with Website() as site:
        site.url = f"http://a.test:{site.port}"
        yield site


def fetching(agent, *calls, network=("a.test", LOCAL), **options):
    calls = [call("fetch", url=each) if isinstance(each, str) else each for each in calls]
    granted = Permissions(tools=AGENT_TOOLS, network=network)
    return agent.attempt(reply(*calls), finish(), granted=granted, **options)


def test_what_the_agent_is_shown(agent, site):
    shown = {
        (200, "text/plain", "café".encode()): "café",
        (200, "text/html; charset=latin-1", b"caf\xe9"): "café",
        (200, "text/html; charset=nonsense", b"plain"): "plain",
        (200, "text/html", b"caf\xe9"): "caf\ufffd",
        (200, "text/plain; charset=utf-16", "wide".encode("utf-16")): "wide",
        (200, "image/svg+xml", b"<svg/>"): "<svg/>",
        (200, "text/html", b"<meta charset=windows-1252><p>caf\xe9"): "café",
        (200, "audio/ogg", b"OggS"): "[It is not text, so it is not shown: audio/ogg, 4 bytes.]",
        (200, "", b"\0\1"): "[It is not text, so it is not shown: no type is given, 2 bytes.]",
        (200, "", b""): "[The response is empty.]",
        (200, "text/plain; charset=hex", b"00"): "The server names a charset that is not one for text.",
        (404, "", b"Gone."): "[The server answered 404 Not Found.]\nGone.",
    }
    site.pages = {f"/{n}": (status, {"Content-Type": kind}, body) for n, (status, kind, body) in enumerate(shown)}
    assert fetching(agent, *(site.url + path for path in site.pages)).reason is None
    assert agent.recorded("tool_result") + agent.recorded("tool_error") == list(shown.values())


def test_a_web_page_comes_as_readable_text_and_a_pdf_as_a_file(agent, site):
    markup = """<!DOCTYPE html><title>Fares</title><style>p {color: red}</style><script>track()</script>
    <form><h1>Trains &amp; ferries</h1><!-- Draft --><img alt="Map" src="data:image/png;base64,AAAA">
    <table><tr><th>To<th>Fare<tr><td>Oslo<td>12</table></form><nav><a href="2">Next</a></nav>"""
    site.pages["/fares/1"] = (200, {}, markup.encode())
    site.pages["/app"] = (200, {"Content-Type": "text/html"}, b"<div id=root></div><script>draw()</script>")
    site.pages["/terms"] = (200, {}, terms := make_pdf("No dogs") + b"\n" * BODY_BYTES)
    raw = call("fetch", url=f"{site.url}/fares/1", raw=True)
    fetching(agent, *(site.url + path for path in site.pages), raw, api="anthropic")
    page, empty, _, as_sent = agent.server.requests[1].results
    assert page.split("\n\n") == [
        *("Title: Fares", "# Trains & ferries", "Map", "| To | Fare |\n| --- | --- |\n| Oslo | 12 |"),
        f"[Next]({site.url}/fares/2)",
    ]
    assert "has no text" in empty and as_sent == markup and files_in(agent.server.requests[1]) == [terms]


def test_a_long_text_comes_in_pages_and_a_huge_one_is_cut(agent, site):
    site.pages["/long"] = (200, {}, ("a" + "é" * 20_000 + KEY).encode())
    site.pages["/huge"] = (200, {"Content-Encoding": "gzip"}, gzip.compress(b"x" * 10 * BODY_BYTES, 1))
    pages = (("long", 0), ("long", 32_767), ("long", 99_999), ("huge", BODY_BYTES - 3))
    fetching(agent, *(call("fetch", url=f"{site.url}/{path}", skip_bytes=skip) for path, skip in pages))
    first, second, beyond, huge = agent.server.requests[-1].results
    assert first.endswith("Read on with skip_bytes=32767.]") and (first + second).count("é") == 20_000
    assert KEY not in second
    assert (beyond, huge) == ("[The text ends before that.]", "xxx\n[Only the first 5 MiB can be fetched.]")


def test_faults_are_the_tools_errors(agent, site):
    site.pages["/loop"] = (302, {"Location": "/loop"}, b"")
    site.pages["/file"] = (302, {"Location": "ftp://a.test/notes"}, b"")
    site.pages["/half"] = (200, {"Content-Length": 9, "Connection": "close"}, b"half")
    site.pages["/packed"] = (200, {"Content-Encoding": "gzip"}, b"not gzip")
    unfit = ("a.test", f"file://{agent.folder}/transcript", "http://a.test:99999/", "http://a..test/", "http://[", "")
    outcome = fetching(agent, *(site.url + path for path in site.pages), *unfit, "http://gone.test/", network=("any",))
    assert (outcome.reason, len(agent.recorded("tool_error"))) == (None, 11)


def test_every_redirect_is_held_to_the_grant(agent, site, names):
    site.pages["/"] = (301, {"Location": f"http://b.test:{site.port}/there"}, b"")
    outcome = fetching(agent, site.url)
    target = f"b.test:{site.port}"
    assert outcome.reason is None and f"does not allow you to reach {target}." in agent.recorded("tool_error")[0]
    assert (names.asked, len(site.requests)) == (["a.test"], 1)

    fetching(agent, site.url, network=("a.test", LOCAL, target))
    assert agent.recorded("tool_result") == [f"[Redirected to http://{target}/there]\nhello"]


def test_a_name_does_not_grant_its_private_address(agent, site):
    fetching(agent, site.url, network=("a.test",))
    assert f"at the private address {LOCAL}:{site.port}." in agent.recorded("tool_error")[0] and not site.requests


def test_tls_is_verified_for_the_name_and_the_owners_settings_are_not_used(agent, site, tmp_path, monkeypatch):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    (tmp_path / "netrc").write_text("machine a.test login me password dummy\n")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("https_proxy", f"http://{LOCAL}:{site.port}")
    with Website(authority.issue_cert("a.test")) as secure:
        fetching(agent, *(f"https://{name}.test:{secure.port}/" for name in "ab"), network=("*.test", LOCAL))
    assert agent.recorded("tool_result") == ["hello"] and "not valid for 'b.test'" in agent.recorded("tool_error")[0]
    assert "Authorization" not in secure.requests[0][1]


def test_a_silent_server_is_hung_up_on(agent, site, monkeypatch):
    hung_up = threading.Event()
    site.pages["/"] = lambda handler: (handler.rfile.read(), hung_up.set())
    monkeypatch.setattr(fetch, "SECONDS", 1)
    fetching(agent, site.url)
    assert agent.recorded("tool_error") == ["It had not arrived after 1 s."] and hung_up.wait(20)
    monkeypatch.setattr(fetch, "SECONDS", 9999)
    assert fetching(agent, site.url, timeout=1).reason is Reason.TIMEOUT


def test_a_cancel_does_not_wait_for_a_name(agent, names, cancel_pipe):
    over = threading.Event()

    def stuck():
        os.write(cancel_pipe[1], b"x")
        over.wait()
        return []

    names["a.test"] = stuck
    assert fetching(agent, "http://a.test/").reason is Reason.REQUESTED
    over.set()


@pytest.mark.parametrize("delete", [False, True])
def test_the_agent_is_told_of_its_hosts_secrets_and_deleting(agent, delete):
    granted = Permissions(write=("/data",), network=("a.test",), tools=AGENT_TOOLS, secrets=("TOKEN",), delete=delete)
    agent.attempt(finish(), granted=granted)
    told = agent.server.requests[0].text
    assert "only these hosts: a.test." in told and "$TOKEN" in told and ("may not delete" in told) is not delete


def test_a_failure_after_a_refused_fetch_gives_the_repair_and_does_not_stop_the_task(world, site):
    with ModelServer(call("fetch", url=f"http://localhost:{site.port}/"), finish("failure")) as model:
        world.home.config.write_text(model.provider())
        world.approved(prompt="Look.", model="scripted:small", confined=True, schedule="@yearly", enable=True)
        receipt = world.run()
    assert (receipt["reason"], site.requests, world.state()) == ("agent-failed", [], ("enabled", None))
    assert f"It may not reach localhost:{site.port}. If that is the cause" in receipt["message"]
    assert receipt["repair"] == f"remit approve job --allow-host localhost:{site.port}"

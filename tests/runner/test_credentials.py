"""Credentials and request rules in real runs, with real programs and sites on loopback."""

import base64
import os
import shlex

import pytest
import trustme

from remit.control import secrets
from remit.control.approval.approve import GrantTerms, make_offers
from remit.control.approval.review import build_reviews
from remit.model.errors import BadInput
from remit.model.secrets.masking import MASK
from tests.runner.receipts import python, refused, repaired, succeeded
from tests.support.github.server import GitHub
from tests.support.model_server import call, finish
from tests.support.programs import need_program
from tests.support.web import Website

VALUE = "dummy-Zq81xWv47LmNp02RtYb65Kd"
AUTHORITY = trustme.CA()
CURL = 'curl -fsS -H "Authorization: Bearer $SHOP_TOKEN"'
PYTHON = """
import os, urllib.request as web
asked = web.Request(os.environ["URL"], headers={"Authorization": "Bearer " + os.environ["SHOP_TOKEN"]})
print(web.urlopen(asked).read().decode())
"""
NODE = """
const headers = {Authorization: `Bearer ${process.env.SHOP_TOKEN}`};
fetch(process.env.URL, {headers}).then(reply => reply.text()).then(console.log)
"""


@pytest.fixture(autouse=True)
def credential(world, monkeypatch):
    AUTHORITY.cert_pem.write_to_path(world.root / "real.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(world.root / "real.pem"))
    secrets.put(world.session, "SHOP_TOKEN", VALUE)
    world.configure("")  # so that it is read anew, with any model
    yield
    assert not [path for path in world.root.rglob("*") if path.is_file() and VALUE.encode() in path.read_bytes()]


@pytest.fixture
def site():
    """It answers /me with the Authorization that it got."""
    with Website(AUTHORITY.issue_cert("localhost")) as site:
        site.pages["/me"] = lambda handler: handler.reply(200, {}, f"{handler.headers['Authorization']}\n".encode())
        site.host = f"localhost:{site.port}"
        site.url, site.granted = f"https://{site.host}", {"credentials": {"SHOP_TOKEN": site.host}}
        yield site


def authorizations(site):
    return [headers["Authorization"] for _, headers in site.requests]


def review(world, **keys):
    world.apply(job=keys)
    return next(build_reviews(world.session, make_offers(world.session, ["job"], GrantTerms())))


def test_curl_python_and_node_use_a_credential_that_the_run_never_has(confined, site):
    clients = f"{CURL} $URL; {python(PYTHON)}; {os.path.realpath(need_program('node'))} -e {shlex.quote(NODE)}"
    script = f"({clients}; export no_proxy= NO_PROXY=; {CURL} $URL; {python(PYTHON)}; env; cat $SSL_CERT_FILE) > out"
    succeeded(confined.ran(shell=script, env={"URL": f"{site.url}/me"}, permissions=site.granted | {"write": ["."]}))
    seen = (confined.work / "out").read_text()
    assert authorizations(site) == [f"Bearer {VALUE}"] * 5 and seen.count(f"Bearer {MASK}") == 5
    assert "SHOP_TOKEN=remit_placeholder_" in seen and "PRIVATE KEY" not in seen


def test_git_and_gh_work_unchanged(confined):
    need_program("gh")
    (folder := confined.root / "on-github").mkdir()
    with GitHub(folder, certificate=AUTHORITY.issue_cert("127.0.0.1")) as github:
        github.git("init", "-q", "--bare", "-b", "main")
        secrets.put(confined.session, "GH_ENTERPRISE_TOKEN", github.token_of("anna"))
        host, number = f"127.0.0.1:{github.port}", github.add_issue("Broken")["number"]
        script = f"""
            cd $TMPDIR; git clone -q https://x:$GH_ENTERPRISE_TOKEN@{host}/acme/shop.git; cd shop
            head -c 3000000 /dev/urandom > large; git add .; git -c user.name=A -c user.email=a@a.test commit -qm Large
            no_proxy= NO_PROXY= git push -q origin HEAD:main
            gh api {github.api}/repos/acme/shop/issues/{number}/comments -f body=Pushed
        """
        env = {"GH_HOST": host, "GH_NO_UPDATE_NOTIFIER": "1"}
        succeeded(confined.ran(shell=script, env=env, permissions={"credentials": {"GH_ENTERPRISE_TOKEN": host}}))
        assert github.git("log", "--format=%s") == "Large"
        assert [each["body"] for each in github.comments_on(number)] == ["Pushed"]


def test_a_refused_request_is_listed_with_its_repair(confined, site):
    permissions = site.granted | {"network": [f"GET {site.host}/orders/*"]}
    receipt = confined.ran(shell=f"{CURL} {site.url}/orders/7; curl -sd x {site.url}/refunds", permissions=permissions)
    assert (receipt["status"], refused(receipt)) == ("denied", [("host", rule := f"POST {site.host}/refunds")])
    assert f"send {rule}" in receipt["message"] and len(site.requests) == 1
    assert succeeded(repaired(confined, receipt, "--allow-host", rule)) == "hellohello"


def test_a_credential_works_beside_any_host(confined, site):
    with Website() as other:
        both = f"{CURL} {site.url}; {CURL} http://127.0.0.1:{other.port}"
        script = f"{both}; export no_proxy= NO_PROXY=; {both}"
        succeeded(confined.ran(shell=script, permissions=site.granted | {"network": "any"}))
    assert authorizations(site) == [f"Bearer {VALUE}"] * 2
    assert [sent[:25] for sent in authorizations(other)] == ["Bearer remit_placeholder_"] * 2


def test_a_setup_has_its_own_credential_over_plain_loopback(world):
    with Website() as site:
        host = f"127.0.0.1:{site.port}"
        setup = {"shell": f"{CURL} http://{host}", "credentials": {"SHOP_TOKEN": host}}
        receipt = world.ran(setup=setup, shell=f'echo "[$SHOP_TOKEN]"; curl -s http://{host}')
    assert authorizations(site) == [f"Bearer {VALUE}"]
    assert "[]" in world.output(receipt) and refused(receipt) == [("host", host)]


def test_an_agents_fetch_uses_a_credential_and_is_held_to_rules(world, model, site):
    site.pages["/away"] = (302, {"Location": "/admin"}, b"")
    model.play(
        call("fetch", url=f"{site.url}/me", headers=["Authorization: Bearer $SHOP_TOKEN"]),
        call("fetch", url=f"{site.url}/me", headers={"Authorization": "Basic me:${SHOP_TOKEN}"}),
        call("fetch", url=f"{site.url}/away"),
        call("fetch", url=f"{site.url}/me", headers=["X-Key: $OTHER"]),
        call("fetch", url=f"{site.url}/me", headers=["Host: other.test"]),
        finish(),
    )
    permissions = site.granted | {"network": [f"GET {site.host}/me", f"GET {site.host}/away"]}
    receipt = world.ran(prompt="Look.", model="scripted:any", permissions=permissions)
    assert authorizations(site) == [
        f"Bearer {VALUE}",
        f"Basic {base64.b64encode(f'me:{VALUE}'.encode()).decode()}",
        None,
    ]
    bearer, _, away, unknown, host = model.requests[-1].results
    assert f"Bearer {MASK}" in bearer and f"send GET {site.host}/admin" in away
    assert "$OTHER is not a credential" in unknown and "Host cannot be set" in host
    assert refused(receipt) == [("host", f"GET {site.host}/admin")]
    assert VALUE not in repr(model.requests)
    assert "$SHOP_TOKEN" in repr(model.requests[0])


def test_review_warns_of_a_held_secret_an_idle_rule_and_an_unfit_value(world, model):
    def warnings(**permissions):
        return " ".join(review(world, prompt="Look.", model="scripted:any", permissions=permissions).warnings)

    assert "`credentials: {SHOP_TOKEN: shop.test}`" in warnings(secrets=["SHOP_TOKEN"], network=["shop.test"])
    assert "SHOP_TOKEN" not in warnings(credentials={"SHOP_TOKEN": "shop.test"})
    assert "GET shop.test/a narrows nothing" in warnings(network=["*.test", "GET shop.test/a"])
    secrets.put(world.session, "KEY_FILE", "first line\nsecond line")
    assert "KEY_FILE" not in warnings(secrets=["KEY_FILE"], network=["shop.test"])
    assert "KEY_FILE has a line break" in warnings(credentials={"KEY_FILE": "shop.test"})
    assert world.ran(permissions={"credentials": {"KEY_FILE": "shop.test"}})["reason"] == "secret-missing"


@pytest.mark.parametrize(
    ("permissions", "words"),
    [
        ({"credentials": ["SHOP_TOKEN"]}, "needs its host"),
        ({"credentials": {"SHOP_TOKEN": "any"}}, "only a host"),
        ({"credentials": {"SHOP_TOKEN": "https://shop.test"}}, "only a host"),
        ({"credentials": {"SHOP_TOKEN": "shop.test"}, "secrets": ["SHOP_TOKEN"]}, "Keep one"),
        ({"credentials": {"SHOP_TOKEN": "shop.test"}, "unconfined": True}, "Confine it"),
        ({"network": ["GET", "POST shop.test/a"]}, "names no host"),
        ({"network": ["GETT shop.test/a"]}, "not a method"),
        ({"network": ["GET https://shop.test/a"]}, "Leave out any scheme"),
        ({"network": ["GET shop.test/a?b=1"]}, "has a query"),
        ({"network": ["GET shop.test/a/{id}.json"]}, "write a"),
        ({"network": ["GET shop.test/a/:id/notes"]}, "write a"),
        ({"network": ["GET shop.test/**/a"]}, "no plain path"),
        ({"network": ["any", "GET shop.test/a"]}, "narrow nothing"),
    ],
)
def test_a_faulty_grant_is_explained(world, permissions, words):
    with pytest.raises(BadInput, match=words):
        world.apply(job={"shell": "true", "permissions": permissions})

from remit.http import service
from remit.http.bodies import BODY_BYTES
from remit.http.rate_limits import Rate, RateLimiter
from tests.api.routes import create, fault

BAD_BODIES = {
    b'{"name": ': "not JSON",
    b"name=job": "not JSON",
    b"[]": "must be a JSON object",
    b"null": "must be a JSON object",
    b'{"name": "\xff"}': "not UTF-8",
    '{"name": "job"}'.encode("utf-16"): "not UTF-8",
    rb'{"name": "\ud800"}': "surrogate",
    rb'{"definition": {"env": {"\u0000": "x"}}}': "NUL",
    b'{"name": %s}' % (b"9" * 100_000): "digits",
    b'{"name": 1e999}': "not finite",
    b'{"name": NaN}': "not finite",
    b"[" * 500_000: "nested",
    b'{"a":' * 40 + b"1" + b"}" * 40: "nested",
    b'{"name": "a", "name": "b"}': "twice",
    b'{"name": "job", "definitoin": {}}': "Did you mean 'definition'?",
    b'{"name": 7, "definition": {}}': "name: must be text",
    b'{"name": "job", "definition": []}': "definition: must be a map",
    b'{"name": "job", "definition": {"shel": "true"}}': "Did you mean 'shell'?",
    b"": "name: is required",
}


def test_a_bad_body_gets_a_sentence(admin):
    for body, words in BAD_BODIES.items():
        response = admin.post("/tasks", content=body)
        assert fault(response) == (400, "bad-input") and words in response.json()["error"]["message"], body[:60]
    assert not admin.get("/tasks").json()["items"]


def test_a_body_is_json_whatever_it_claims(admin):
    body = b'\xef\xbb\xbf{"name": "job",\r\n "definition": {"shell": "true", "retries": 2}}\r\n'
    made = admin.post("/tasks", content=body, headers={"Content-Type": "application/x-www-form-urlencoded"})
    assert made.json()["definition"]["retries"] == 2


def test_a_guard_in_the_wrong_place_is_not_ignored(world, admin):
    world.enabled()
    answers = [
        admin.delete("/tasks/job?expected_revison=2"),
        admin.delete("/tasks/job?expected_revision=2&expected_revision=1"),
        admin.request("DELETE", "/tasks/job", json={"expected_revision": 2}),
        admin.post("/tasks/job/pause?expected_revision=2"),
        admin.post("/tasks/job/pause", json={"expected_revision": True}),
        admin.post("/tasks/job/grants", json={"expected_revision": 1, "deny": {"hosts": ["a.example"]}}),
    ]
    assert set(map(fault, answers)) == {(400, "bad-input")}
    assert world.state() == ("enabled", None)


def test_bad_addresses(admin):
    assert fault(admin.get("/nowhere")) == fault(admin.get("/tasks/")) == (404, "not-found")
    assert fault(admin.get("/tasks/%ff%ed%a0%80")) == (404, "not-found")
    assert fault(admin.get("/tasks/a%00")) == fault(admin.get("/tasks?q=%00")) == (400, "bad-input")
    assert "'draft'" in admin.get("/tasks?state=sleeping").json()["error"]["message"]
    wrong = admin.patch("/tasks/job")
    assert (fault(wrong), wrong.headers["allow"]) == ((405, "wrong-method"), "DELETE, GET, HEAD, PUT")


def test_no_error_quotes_a_secret(admin):
    answers = [
        *(admin.put("/secrets/KEY", json=body) for body in ({"value": ["s3cr3t"]}, {"valeu": "s3cr3t"}, "s3cr3t")),
        *(admin.put("/secrets/KEY", json={"value": each}) for each in ("s3cr3t\0", "s3cr3t" * 20_000, "s3cr3")),
        admin.put("/secrets/KEY", content='{"value": "s3cr3t'),
        admin.put("/secrets/KEY=s3cr3t", json={"value": "s3cr3t"}),
        admin.put("/secrets/KEY?value=s3cr3t"),
        admin.put("/secrets/KEY/s3cr3t"),
    ]
    assert [each.text for each in answers if "s3cr3" in each.text or not each.is_client_error] == []


def test_an_oversized_body_is_refused_with_or_without_its_length(admin):
    body = b" " * BODY_BYTES + b"{}"
    for content in (body, iter([body[:BODY_BYTES], body[BODY_BYTES:]])):
        assert fault(admin.post("/halt", content=content)) == (413, "too-large")
    assert admin.post("/halt", content=body[2:]).status_code == 200


def test_a_flood_of_requests_is_held_to_its_token(http, api, admin):
    http.service._requests = RateLimiter(Rate(3, 0.001, "three"))
    answers = [admin.get("/me") for _ in range(4)]
    assert [each.status_code for each in answers] == [200, 200, 200, 429]
    assert int(answers[-1].headers["retry-after"]) > 0
    assert api().get("/me").status_code == 200


def test_a_flood_of_changes_is_held_to_its_owner(http, api, admin):
    http.service._changes = RateLimiter(Rate(1, 0.001, "one"))
    create(admin)
    assert fault(api().delete("/tasks/job")) == (429, "too-many")
    assert admin.get("/tasks/job").json()["state"] == "draft"


def test_large_changes_use_up_an_allowance_of_bytes(http, admin):
    http.service.charge("owner", service.CHANGED_BYTES.burst)
    refused = admin.post("/halt", content=b" " * BODY_BYTES)
    assert fault(refused) == (429, "too-many") and int(refused.headers["retry-after"]) > 60

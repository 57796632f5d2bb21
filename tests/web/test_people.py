"""Adding, bounding, inviting and disabling people in the settings."""

import re

from remit.control.accounts import people
from remit.control.approval.approve import GrantTerms, approve, make_offers
from remit.control.queries import inspect
from remit.control.tasks import propose
from remit.model.grants.grant import Rights
from tests.support.pages import Person
from tests.support.served import member

PATH = "/settings/people/second"


def save(person, expect=303, **fields):
    return person.post(PATH, expect, **{"seen": person.hidden(PATH, "seen"), "role": "member"} | fields)


def test_a_person_is_added_invited_disabled_and_enabled(world, http, person):
    (folder := world.root / "sales, north").mkdir()
    typed = {"name": " Second ", "write": f" {folder} \r\n\r\n", "network": "*.github.com, shop.example"}
    refused = person.post("/settings/people", 400, **typed | {"read": "nowhere"})
    assert "Give its full path" in refused and "*.github.com, shop.example" in refused
    assert person.post("/settings/people", **typed, listen="0, 8080", processes="on").startswith(PATH)
    bounds = people.get(world.session, "second").bounds
    assert (bounds.write, bounds.network) == ((str(folder),), ("*.github.com", "shop.example"))
    assert (bounds.listen, bounds.processes) == (("0", "8080"), True)
    assert "already a person" in person.post("/settings/people", 409, **typed)

    link, browser = re.search(r'once">([^<]+)', person.post(f"{PATH}/link", 200))[1], http.anonymous()
    preview = http.anonymous().get(link, headers={"User-Agent": "Slackbot-LinkExpanding 1.0"})
    assert "set-cookie" not in preview.headers
    settings = browser.get(link).headers["location"] + "settings"
    assert "Signed in as second" in browser.get(settings).text
    person.post(f"{PATH}/disable")
    assert browser.get(settings).status_code == 401
    person.post(f"{PATH}/link", 409)
    person.post(f"{PATH}/enable")
    person.post(f"{PATH}/link", 200)


def test_narrowing_asks_before_it_revokes(world, person):
    session, folder = member(world, hosts=["shop.example"]), str(world.root / "second")
    propose.add_task(session, "theirs", {"shell": "true", "permissions": {"network": "shop.example"}})
    approve(session, make_offers(session, ["theirs"], GrantTerms()), enable=False)
    assert "Save, and stop 1 task" in save(person, 409, write=folder)
    assert people.get(world.session, "second").bounds.network == ("shop.example",)
    assert inspect.list_tasks(session)[0].task.grant
    save(person, write=folder, may_revoke=1)
    assert people.get(world.session, "second").bounds.network == ()
    assert not inspect.list_tasks(session)[0].task.grant


def test_a_stale_form_changes_nothing(world, person):
    member(world)
    seen = person.hidden(PATH, "seen")
    people.change(world.session, "second", allow=Rights(network=("shop.example",)))
    assert "shop.example" in save(person, 409, seen=seen)
    assert people.get(world.session, "second").bounds.write


def test_a_folder_that_has_become_a_link_does_not_widen_the_bounds(world, person):
    member(world)
    (folder := world.root / "second").rmdir()
    folder.symlink_to(world.work)
    save(person, write=str(folder), network="any")
    assert people.get(world.session, "second").bounds.write == (str(folder),)


def test_only_an_admin_manages_people(world, http, person):
    member(world)
    theirs, seen = Person(http, "second"), person.hidden(PATH, "seen")
    assert 'id="people"' in person.get("/settings") and 'id="people"' not in theirs.get("/settings")
    for path in ("/settings/people", PATH, f"{PATH}/disable"):
        theirs.get(path, 403)
    for path in ("/settings/people", PATH, f"{PATH}/link", f"{PATH}/disable", f"{PATH}/enable"):
        theirs.post(path, 403, name="third", role="admin", seen=seen)
    save(person, role="admin")
    assert [each.role for each in people.list_people(world.session)] == ["admin", "admin"]

"""Sockets, ports and processes, in approval and in review. No task here is ever run."""

import os

import pytest

from remit.control.approval.approve import GrantTerms, make_offers, parse_rights
from remit.control.approval.review import build_reviews
from remit.control.approval.socket_warnings import find_socket_warnings
from remit.model.errors import BadInput
from remit.model.grants.grant import Rights


@pytest.fixture(autouse=True)
def no_session(monkeypatch):
    for name in ("DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR", "SSH_AUTH_SOCK", "TMUX", "TMUX_TMPDIR", "DOCKER_HOST"):
        monkeypatch.delenv(name, raising=False)


def reviewed(world, **permissions):
    world.apply(job={"shell": "true", "permissions": permissions})
    return next(build_reviews(world.session, make_offers(world.session, ["job"], GrantTerms())))


def changed(world, allow=Rights(), deny=Rights()):
    allow, deny = parse_rights(world.session, allow, allow=True), parse_rights(world.session, deny, allow=False)
    return world.approve(allow=allow, deny=deny).grant.authority.permissions


def test_review_lists_them_and_what_it_may_never_do_stays_true(world):
    bare = reviewed(world)
    assert "reach local services through Unix sockets" in bare.never
    assert not {"sockets", "listen", "processes"} & set(bare.allowed)

    found = reviewed(world, sockets=[".", "@cache"], listen=[8080, 0], processes=True)
    assert found.allowed["sockets"] == [f"{world.work} (every socket in it)", "@cache"]
    assert [line.split(" of ")[0] for line in found.allowed["listen"]] == ["on a free port", "on port 8080"]
    assert "not signal" in found.allowed["processes"][0]
    assert "reach local services through Unix sockets that are not named above" in found.never
    assert "secrets" not in str(found.never), "another run's may be on its command line"
    assert (found.warnings, found.grave_warnings) == ([], [])


def test_a_socket_with_all_your_rights_is_grave_and_nothing_is_promised(world):
    (world.work / "engine").mkdir()
    (world.work / "engine" / "docker.sock").touch()
    found = reviewed(world, sockets=["engine"], network="any")
    [grave] = found.grave_warnings
    assert grave.startswith(f"ALL YOUR RIGHTS: {world.work}/engine lets it reach Docker")
    assert found.warnings[0] == grave and len(found.warnings) == 2
    assert found.never == ()


@pytest.mark.parametrize(
    ("entry", "service"),
    [
        ("/run/docker.sock", "Docker"),
        ("/home/someone/.docker", "Docker"),
        ("/srv/anywhere/podman.sock", "Podman"),
        ("/run/containerd/containerd.sock.ttrpc", "containerd"),
        ("/var/snap/lxd/common/lxd/unix.socket", "LXD"),
        ("/var/lib/incus", "Incus"),
        ("/run/libvirt/virtqemud-sock", "libvirt"),
        ("/run/user/54321/bus", "the session bus"),
        ("/run/user/54321", "the session bus"),
        ("/run/systemd/private", "systemd"),
        ("/run/user/54321/systemd", "systemd"),
        ("/tmp/tmux-54321/default", "tmux"),
        ("/run/screen/S-someone", "screen"),
        ("/tmp/.X11-unix/X77", "X11"),
        ("@/tmp/.X11-unix/X77", "X11"),
    ],
)
def test_the_usual_places_are_known_whether_or_not_they_exist(entry, service):
    found = find_socket_warnings([entry], "/home/someone")
    assert service in found.grave[0].partition(" lets ")[2] and not found.plain


@pytest.mark.parametrize(
    "entry", ["/run/postgresql", "/run/systemd/journal/dev-log", "/tmp/.s.PGSQL.54321", "@/tmp", "/run/user/54321/app"]
)
def test_an_ordinary_socket_gets_no_warning(entry):
    found = find_socket_warnings([entry], "/home/someone")
    assert (found.grave, found.plain) == ([], [])


def test_the_environment_says_where_else_they_are(world, monkeypatch):
    (world.work / "link").symlink_to("a [b]")
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", f"unix:abstract=own-bus,guid=1;unix:path={world.work}/a%20%5bb]/bus")
    monkeypatch.setenv("TMUX", f"{world.work}/panes,12,0")
    monkeypatch.setenv("SSH_AUTH_SOCK", f"{world.work}/keys/agent")
    for entry in ("@own-bus", "link/bus", "link", "panes"):
        assert reviewed(world, sockets=[entry]).grave_warnings, entry
    for entry, agent in (("keys", "an ssh-agent"), ("~/.gnupg/S.gpg-agent", "a gpg-agent")):
        found = reviewed(world, sockets=[entry])
        assert agent in found.warnings[0] and found.never and not found.grave_warnings


@pytest.mark.parametrize(("user", "is_grave"), [(0, True), (1000, False)])
def test_the_system_bus_is_grave_only_for_root(monkeypatch, user, is_grave):
    monkeypatch.setattr(os, "geteuid", lambda: user)
    assert bool(find_socket_warnings(["/run/dbus/system_bus_socket"], "/home/someone").grave) is is_grave


def test_an_approval_adds_them_and_takes_them_away(world, monkeypatch):
    monkeypatch.chdir(world.work)
    world.approved(confined=True)
    held = changed(world, allow=Rights(sockets=("db.sock", "@a", "@a/b"), listen=("080", "0"), processes=True))
    assert (held.sockets, held.listen, held.processes) == ((f"{world.work}/db.sock", "@a", "@a/b"), ("0", "80"), True)
    held = changed(world, deny=Rights(sockets=("db.sock", "@a/b"), listen=("080",), processes=True))
    assert (held.sockets, held.listen, held.processes) == (("@a",), ("0",), False)
    assert reviewed(world, read=["/usr"]).warnings[0].endswith("--deny-socket @a --deny-listen 0")


def test_a_denial_that_would_not_hold_is_refused(world, monkeypatch):
    monkeypatch.chdir(world.work)
    world.approved(confined=True, permissions={"sockets": ["run"], "write": ["r-*", "r-1.csv"]})
    for deny, words in [
        (Rights(sockets=("run/db.sock",)), "stays granted"),
        (Rights(write=("r-1.csv",)), "stays granted"),
        (Rights(sockets=("@other",)), "not among"),
        (Rights(listen=("80",)), "not among"),
    ]:
        with pytest.raises(BadInput, match=words):
            changed(world, deny=deny)
    assert changed(world, deny=Rights(write=("r-*",))).write == (f"{world.work}/r-1.csv",)


@pytest.mark.parametrize("allow", [Rights(sockets=("@a",)), Rights(listen=("0",)), Rights(processes=True)])
def test_an_unconfined_task_has_none_to_change(world, allow):
    world.approved()
    with pytest.raises(BadInput, match="unconfined"):
        changed(world, allow=allow)

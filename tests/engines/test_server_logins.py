"""Logins to an MCP server with OAuth, from `remit server login` to a run that renews one."""

import json
import re
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from mcp.shared.auth import OAuthClientInformationFull

from remit.config.servers import find_server
from remit.control import secrets, server_logins
from remit.engines.mcp_client.connection import LoginNeeded, ServerDown, connect_servers
from remit.model.errors import BadInput, Refused
from remit.transitions.logins import StoredLogins
from tests.support.model_server import ModelServer, call, finish
from tests.support.oauth_server import consent, serve_with_oauth

TASK = {"prompt": "Who am I?", "model": "scripted:small", "permissions": {"tools": ["tracker.whoami"]}}
WHOAMI = call("tracker__whoami")


@pytest.fixture
def provider(world):
    with serve_with_oauth() as provider:
        world.configure(f'[servers.tracker]\nurl = "{provider.url}"')
        yield provider


def log_in(world):
    def browse(link):
        # On a thread, as the login's listener answers only once this has returned.
        pool.submit(lambda: httpx2.get(consent(link.url), trust_env=False))

    with ThreadPoolExecutor() as pool:
        return server_logins.log_in(world.session, "tracker", browse)


def list_tools(world):
    server, logins = find_server("tracker", world.session.config.servers), StoredLogins(world.store, "owner")
    with connect_servers([server], None, {}, logins) as connections:
        return list(connections["tracker"].tools())


def states(world):
    return [status.login for status in server_logins.list_servers(world.session)]


def test_a_login_is_renewed_and_kept_from_run_to_run_until_it_lapses(world, provider):
    def expire_then(step):
        return lambda _: provider.access_tokens.clear() or step

    with ModelServer(WHOAMI, expire_then(WHOAMI), expire_then(finish())) as model:
        world.configure(model.provider())
        with pytest.raises(Refused, match=r"needs a login.*remit server login tracker"):
            world.enabled(**TASK)
        assert log_in(world).tasks == ("job",)
        world.approve(enable=True)
        first = world.run()
        assert (first["status"], provider.renewals) == ("succeeded", 1)
        assert model.requests[-1].results == ["the holder of [secret hidden]"] * 2
        assert (list_tools(world), provider.renewals) == (["tracker.whoami"], 2)  # with the token that the run stored

        provider.access_tokens.clear()
        provider.refresh_tokens.clear()
        model.play(finish())
        world.minute()
        assert (world.outcomes()[-1], model.requests, states(world)) == ("server-login", [], ["lapsed"])
        assert re.search("login to the MCP server tracker has lapsed.*remit server login tracker", world.messages()[-1])
    log_in(world)
    assert (list_tools(world), world.state()[0]) == (["tracker.whoami"], "enabled")
    stored = b"".join(path.read_bytes() for path in world.home.root.rglob("*") if path.is_file())
    assert [token for token in provider.issued if token.encode() in stored] == []


def test_of_many_that_find_the_token_expired_only_one_renews_it(world, provider):
    log_in(world)
    provider.access_tokens.clear()
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(list_tools, [world] * 4)) == [["tracker.whoami"]] * 4
    assert provider.renewals == 1


def test_an_outage_is_no_lapse_and_no_token_goes_to_a_new_address(world, provider):
    log_in(world)
    provider.access_tokens.clear()
    provider.is_down = True
    with pytest.raises(ServerDown, match="could not be renewed just now"):
        list_tools(world)
    assert states(world) == ["logged-in"]
    world.home.config.write_text("")
    world.configure(f'[servers.tracker]\nurl = "{provider.url}/other"')
    with pytest.raises(LoginNeeded, match="is for another address"):
        list_tools(world)


def test_a_refusal_keeps_the_earlier_login_which_no_task_can_name(world, provider):
    log_in(world)
    provider.consents = False
    with pytest.raises(Refused, match="You are not logged in to the MCP server tracker"):
        log_in(world)
    assert list_tools(world) == ["tracker.whoami"]
    [login] = secrets.list_secrets(world.session)
    with pytest.raises(BadInput, match="does not start with REMIT_"):
        world.apply(job={"shell": "env", "permissions": {"secrets": [login.secret.name]}})


def test_a_provider_that_registers_nobody_takes_the_application_of_the_config(world):
    with serve_with_oauth(registers=False) as provider, socket.create_server(("127.0.0.1", 0)) as free:
        redirect = f"http://127.0.0.1:{free.getsockname()[1]}/callback"
        free.close()
        world.configure(f'[servers.tracker]\nurl = "{provider.url}"')
        with pytest.raises(Refused, match="put its `client_id`"):
            log_in(world)
        provider.clients["mine"] = OAuthClientInformationFull(
            client_id="mine",
            client_secret="dummy-of-the-app",
            redirect_uris=[redirect],
            scope="read",
            token_endpoint_auth_method="client_secret_post",
        )
        secrets.put(world.session, "TRACKER_APP", "dummy-of-the-app")
        world.configure(
            f'client_id = "mine"\nclient_secret = "TRACKER_APP"\nredirect_uri = "{redirect}"\nscopes = ["read"]'
        )
        log_in(world)
        provider.access_tokens.clear()
        assert list_tools(world) == ["tracker.whoami"]
        assert [token.scopes for token in provider.access_tokens.values()] == [["read"]]


def test_the_command_takes_the_address_that_a_browser_elsewhere_ended_at(remit):
    with serve_with_oauth() as provider:
        remit.configure(f'[servers.tracker]\nurl = "{provider.url}"\n[servers.notes]\ncommand = ["true"]')
        assert "Did you mean 'tracker'" in remit("server", "login", "traker", expect=2).stderr
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        login = remit.start("server", "login", "tracker", "--json", **pipes, text=True)
        url = next(line for line in login.stderr if line.startswith("http"))
        printed, errors = login.communicate(f"something else\n {consent(url.strip())}\r\n")
        assert json.loads(printed) == {"name": "tracker", "login": "logged-in", "tasks": []}
        assert "That is not the address" in errors
        assert [each["login"] for each in remit.json("server", "list")] == [None, "logged-in"]
        assert remit.json("server", "logout", "tracker") == {"name": "tracker", "revoked": True}
        assert (provider.refresh_tokens, remit.json("secret", "list")) == ({}, [])

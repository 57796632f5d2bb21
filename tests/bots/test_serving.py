"""Real servers: when they start a listener, and that only one listens."""

import re
import subprocess
import sys

import psutil
import pytest

from tests.support.chat_services import OWNER, Telegram
from tests.support.cli import wait_for
from tests.support.pages import Person
from tests.test_docs import blocks

only_telegram = pytest.mark.parametrize("service", [Telegram], indirect=True)


def listeners(server):
    return [child for child in psutil.Process(server.pid).children() if "remit.server.bots" in child.cmdline()]


def test_a_server_does_not_load_the_services_libraries():
    modules = "remit.cli.serving, remit.channels.bots.send, remit.control.bots.listening"
    check = f"import sys, {modules}; print(sys.modules.keys() & {{'telegram', 'slack_sdk', 'websockets'}})"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"


@only_telegram
def test_the_manuals_steps_with_two_servers_of_which_one_is_stopped(remit, service):
    remit.configure(service.config + "[api]\nenabled = false")
    (remit.work / "remit.yaml").write_text(blocks("docs/phone.md", "yaml")[0])
    (remit.work / "deploy.sh").write_text("#!/bin/sh\necho deployed")
    (remit.work / "deploy.sh").chmod(0o755)
    remit("apply", "remit.yaml")
    remit("approve", "deploy", "--yes")
    servers = [remit.serve(), remit.serve()]
    assert not any(map(listeners, servers))

    command = blocks("docs/phone.md", "sh")[0].replace("BOT_TOKEN", service.token).split()[1:]
    code = re.search(r"/pair \S+", remit(*command).stdout)[0]
    service.write(code)
    service.wait_for_post("Paired.")
    remit.start("run", "deploy")
    post = service.wait_for_post("./deploy.sh")

    wait_for(lambda: len([server for server in servers if listeners(server)]) == 1)
    [first] = filter(listeners, servers)
    first.terminate()
    first.wait(30)
    assert service.press_and_hear(post, post.buttons["Allow"]).startswith("Allowed")
    assert remit.wait_for_run("deploy")["summary"].strip() == "deployed"
    assert service.conflicts == 0 and not any(service.token in server.log.read_text() for server in servers)


@only_telegram
def test_pairing_and_unpairing_in_the_settings(world, service, listening, http):
    world.configure(service.config)
    person = Person(http)
    assert person.post("/settings/channels/add", channel_name="phone", address=service.address).endswith("#pairings")
    page = person.post("/settings/pairings", 200, channel="phone")
    with listening():
        service.write(re.search(r"/pair \w{5}-\w{5}", page)[0])
        service.wait_for_post("Paired.")
        page = person.get("/settings")
        assert f"@user{OWNER} on Telegram" in page and "is listening" in page
    assert "Your account is paired." in person.get(person.post("/settings/pairings", channel="phone"))
    person.post("/settings/pairings/remove", channel="phone")
    assert "Telegram; not paired" in person.get("/settings")

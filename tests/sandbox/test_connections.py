"""A run may have more connections than its runner would usually have descriptors."""

import resource

import pytest

from tests.support.web import Website

CLIENT = """
import os, resource, socket, sys
usual, most = resource.getrlimit(resource.RLIMIT_NOFILE)
resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
host, port = os.environ["http_proxy"].removeprefix("http://").split(":")
sockets = [socket.socket() for _ in range(300)]
for each in sockets:
    each.connect((host, int(port)))
for each in sockets:
    each.sendall(f"GET http://127.0.0.1:{sys.argv[1]}/ HTTP/1.0\\r\\n\\r\\n".encode())
    assert each.makefile("rb").read().endswith(b"hello")
print("Its limit was", usual)
"""


@pytest.mark.parametrize("hard", [resource.getrlimit(resource.RLIMIT_NOFILE)[1], 1024], ids=["usual", "low"])
def test_all_are_served_and_the_command_keeps_its_own_limit(remit, hard):
    def lower_limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, hard))

    (remit.work / "client.py").write_text(CLIENT)
    with Website() as site:
        permissions = {"network": [f"127.0.0.1:{site.port}"]}
        remit.approved(precheck="true", shell=f"python3 client.py {site.port}", permissions=permissions)
        run = remit.run(preexec_fn=lower_limit)
    assert (run["status"], run["summary"], len(site.requests)) == ("succeeded", "Its limit was 256", 300)

"""A list of hosts holds real clients. Every name here resolves, for the runner alone, to the tests' own listeners."""

import os
from itertools import product

import pytest
import trustme

from tests.sandbox.world import SUPERVISED, python
from tests.support.programs import need_program
from tests.support.web import Website

RESOLVER = """
import socket
def resolve(name, *_, **__):
    assert name.endswith(".test"), name
    with open(os.environ["LOOKUPS"], "a") as file:
        print(name, file=file)
    return [(2, 1, 6, "", ("127.0.0.1", 0))]
socket.getaddrinfo = resolve
"""
INSPECTING = """
from remit.sandbox.egress.authority import CertificateAuthority
from remit.sandbox.egress.inspector import Inspection, Inspector
authority, trusted = CertificateAuthority(), recorder.path_rules.confinement.workspace + "/ca.pem"
os.environ["SSL_CERT_FILE"] = trusted
recorder.inspector = Inspector(Inspection(recorder.permissions.network, (), authority, print))
with open(trusted, "ab") as file:
    file.write(authority.certificate)
"""
CLIENTS = {
    "curl": "curl -fsS --cacert ca.pem $URL",
    "curl with no proxy": "curl -fsS --noproxy '*' --cacert ca.pem $URL",
    "python": "$PYTHON -ISc \"from urllib.request import *; print(urlopen('$URL').read().decode(), end='')\"",
    "node": "$NODE -e \"require('$SCHEME').get('$URL', reply => reply.pipe(process.stdout))\"",
}


@pytest.fixture
def run(world, sandbox):
    node = os.path.realpath(need_program("node"))
    need_program("curl")
    prelude = f"os.environ['LOOKUPS'] = {str(world.write('lookups'))!r}\n{RESOLVER}"

    def run(script, network, url="", more=""):
        env = {"URL": url, "SCHEME": url.partition(":")[0], "NODE": node}
        env |= {"SSL_CERT_FILE": "ca.pem", "NODE_EXTRA_CA_CERTS": "ca.pem"}
        return world.run(sandbox, script, network=network, env=env, prelude=prelude + more, toolchains=[node])

    return run


@pytest.fixture(params=["http", "https"])
def url(request, world):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(world / "workspace/ca.pem")
    with Website(authority.issue_cert("www.shop.test") if request.param == "https" else None) as site:
        yield f"{request.param}://www.shop.test:{site.port}/"


def repairs(result):
    assert result.code not in (0, None), result
    return [(each.kind, each.allow) for each in result.refusals]


@pytest.mark.parametrize(
    ("sandbox", "client"), [*product(SUPERVISED, CLIENTS), ("srt", "curl"), ("srt", "python")], indirect=["sandbox"]
)
def test_a_client_reaches_what_is_granted_and_is_told_of_the_rest(world, run, url, client):
    port = url.rstrip("/").rpartition(":")[2]
    address = f"127.0.0.1:{port}"
    [(kind, wanted)] = repairs(run(CLIENTS[client], ["other.test", address], url))
    assert (kind, wanted.removesuffix(f":{port}")) == ("host", "www.shop.test")
    assert (world / "lookups").read_text() == "", "a name that is not granted must not even be looked up"
    assert repairs(run(CLIENTS[client], ["*.shop.test"], url)) == [("host", address)]
    assert repairs(run(CLIENTS[client], ["www.shop.test:1"], url)) == [("host", f"www.shop.test:{port}")]
    result = run(CLIENTS[client], ["*.shop.test", address], url)
    assert (result.output, result.refusals) == ("hello", ())


@pytest.mark.parametrize("sandbox", SUPERVISED, indirect=True)
def test_a_client_that_looks_a_name_up_itself_is_held_to_its_rule(run, url):
    host, client = url.split("/")[2], CLIENTS["node"]
    network = [host.replace("www.shop.test", "127.0.0.1"), f"GET {host}/orders/*"]
    result = run(f"for URL in ${{URL}}orders/7 ${{URL}}admin; do {client}; done", network, url, INSPECTING)
    assert result.output.startswith("helloRemit: the task's grant does not allow")
    assert [each.allow for each in result.refusals] == [f"GET {host}/admin"]


@pytest.mark.parametrize("granted", ["localhost:{port}", "127.0.0.1"])
def test_a_socket_reaches_a_granted_address_with_no_proxy(world, any_kernel, granted):
    source = """
import asyncio, socket
async def ask():
    reader, writer = await asyncio.open_connection("127.0.0.1", {port})
    writer.write(b"GET / HTTP/1.0\\r\\n\\r\\n")
    print((await reader.read())[-5:].decode())
asyncio.run(ask())
mapped = socket.socket(socket.AF_INET6)
mapped.connect(("::ffff:127.0.0.1", {port}))
"""
    with Website() as site:
        port = site.port
        result = world.run(any_kernel, python(source.format(port=port)), network=[granted.format(port=port)])
    assert (result.code, result.output, result.refusals) == (0, "hello\n", ())

"""Images and PDFs, as the built-in agent's model gets them."""

import base64
import io
import subprocess
import sys

import pytest
from PIL import Image
from pypdf import PdfReader, PdfWriter
from pypdf.generic import DictionaryObject, NameObject, StreamObject

from tests.engines.builtin.agent import KEY
from tests.support.model_server import APIS, call, finish, reply


def make_image(size=(40, 30), kind="PNG"):
    Image.new("RGB", size, "teal").save(saved := io.BytesIO(), kind)
    return saved.getvalue()


def make_pdf(*texts, password=None):
    def table(**entries):
        named = {NameObject(f"/{k}"): NameObject(v) if isinstance(v, str) else v for k, v in entries.items()}
        return DictionaryObject(named)

    writer = PdfWriter()
    for text in texts:
        page, content = writer.add_blank_page(600, 200), StreamObject()
        page.update(table(Resources=table(Font=table(F=table(Type="/Font", Subtype="/Type1", BaseFont="/Helvetica")))))
        content.set_data(f"BT /F 12 Tf 10 100 Td ({text}) Tj ET".encode())
        page.replace_contents(content.flate_encode())
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-128")
    writer.write(saved := io.BytesIO())
    return saved.getvalue()


def files_in(request):
    """The images and PDFs in a request, by how they start in base64."""
    texts = (line.rpartition("base64,")[2] for line in request.text.splitlines())
    return [
        base64.b64decode(text.replace("-", "+").replace("_", "/"))
        for text in texts
        if text.startswith(("iVBOR", "/9j/", "JVBER"))
    ]


def reading(agent, files, *calls, **options):
    for name, data in files.items():
        (agent.folder / name).write_bytes(data)
    return agent.attempt(reply(*(call("read_file", path=name) for name in files), *calls), finish(), **options)


@pytest.mark.parametrize("api", APIS)
def test_an_image_and_a_pdf_reach_the_model_as_they_are(agent, api):
    files = {"chart": make_image(), "bill.pdf": make_pdf("Total: 12 euros")}
    assert reading(agent, files, api=api).reason is None
    assert files_in(agent.server.requests[1]) == list(files.values())
    assert agent.recorded("tool_result") == [
        "[An image of 40 by 30 pixels.]",
        "[Pages 1 to 1 of a PDF of 1.]\n[Page 1]\nTotal: 12 euros",
    ]


def test_a_large_image_is_made_smaller_and_a_long_pdf_comes_in_parts(agent):
    files = {"scan.tif": make_image((4000, 100), "TIFF"), "book": make_pdf(*map(str, range(1, 24)), password="")}
    reading(agent, files, call("read_file", path="book", start_page=21), api="anthropic")
    scan, *parts = files_in(agent.server.requests[1])
    assert Image.open(io.BytesIO(scan)).size == (2000, 50)
    pages = [page.extract_text() for part in parts for page in PdfReader(io.BytesIO(part)).pages]
    assert pages == list(map(str, range(1, 24)))
    assert agent.server.requests[1].results[1] == "[Pages 1 to 20 of a PDF of 23. Read on with start_page=21.]"


def test_no_file_goes_out_that_is_damaged_or_holds_a_secret(agent):
    files = {"key": make_pdf(f"It is {KEY}."), "half.png": make_image()[:60], "locked": make_pdf("A", password="a")}
    reading(agent, files, api="anthropic")
    secret, half, locked = agent.server.requests[1].results
    assert "It is [secret hidden]." in secret and not files_in(agent.server.requests[1])
    assert half.startswith("It is damaged") and locked == "The PDF is locked with a password."


@pytest.mark.skipif(sys.platform != "linux", reason="It is confined on Linux alone.")
def test_the_converter_can_import_and_do_nothing_else(tmp_path):
    (tmp_path / "private").write_text("")
    program = f"""
import os, socket
from remit.sandbox.linux.computing_only import restrict_to_computing
restrict_to_computing()
import decimal
for act in (lambda: open("{tmp_path}/private"), lambda: open("{tmp_path}/new", "w"), socket.socket, os.fork):
    try:
        act()
    except PermissionError:
        print("refused")
"""
    assert subprocess.check_output([sys.executable, "-P", "-c", program], text=True).split() == ["refused"] * 4

"""A document's shape in the OpenAPI document follows from its `TypedDict`."""

from typing import Annotated, TypedDict

from remit.api.paging import PageDocument
from remit.api.shapes.derive import derive_shape
from remit.model.text.formats import Instant


class FolderDocument(TypedDict):
    """A folder."""

    made_at: Annotated[Instant | None, "When it was made."]
    children: list["FolderDocument"]


class SizedFolderDocument(FolderDocument):
    size: int


class FoldersDocument(PageDocument[FolderDocument]):
    total: int


def describe(document_type):
    return derive_shape(document_type).model_json_schema(ref_template="{model}")


def test_a_shape_has_the_documents_name_keys_and_descriptions():
    folder = describe(FolderDocument)["$defs"]["Folder"]
    assert (folder["description"], folder["required"]) == ("A folder.", ["made_at", "children"])
    made_at, children = folder["properties"].values()
    assert made_at["description"] == "When it was made."
    assert made_at["anyOf"] == [{"type": "string", "format": "date-time"}, {"type": "null"}]
    assert children["items"] == {"$ref": "Folder"}


def test_a_document_that_extends_another_keeps_the_descriptions_of_its_keys():
    sized = describe(SizedFolderDocument)
    assert sized["required"] == ["made_at", "children", "size"] and "description" not in sized
    assert sized["properties"]["made_at"]["description"] == "When it was made."


def test_a_page_holds_the_shape_of_its_items():
    for document_type, title in ((PageDocument[FolderDocument], "Page[Folder]"), (FoldersDocument, "Folders")):
        page = describe(document_type)
        assert (page["title"], page["properties"]["items"]["items"]) == (title, {"$ref": "Folder"})

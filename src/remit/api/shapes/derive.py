"""Derives the shape of a document, a pydantic model for OpenAPI, from the `TypedDict` that its builder returns.

pydantic can describe a `TypedDict` itself, but would publish `RunDocument` under that name rather than as `Run`, and
would build its schema anew for every route that uses it.
"""

from functools import cache
from types import UnionType
from typing import Annotated, Any, ForwardRef, Union, get_args, get_origin, get_type_hints, is_typeddict

from pydantic import BaseModel, Field, RootModel, create_model

from remit.api.shapes import definitions
from remit.control.disclosure import BRIEF_FORMS, DocumentKind
from remit.control.documents.common import AfterJson, DefinitionJson, PermissionsJson
from remit.control.documents.people import SecretDocument
from remit.control.documents.runs import DeliveryDocument, RunDocument, UndoingDocument
from remit.control.documents.tasks import TaskDocument
from remit.model.text.formats import Instant

_SUBSTITUTES: dict[Any, Any] = {
    Instant: Annotated[str, Field(json_schema_extra={"format": "date-time"})],
    DefinitionJson: definitions.Definition,
    PermissionsJson: definitions.GrantedPermissions,
    AfterJson: definitions.After,
}
_CHANGE_SHAPES: dict[Any, tuple[DocumentKind, str]] = {
    TaskDocument: ("task", "ChangedTask"),
    RunDocument: ("run", "ChangedRun"),
    UndoingDocument: ("undoing", "DoneUndoing"),
    DeliveryDocument: ("delivery", "ChangedDelivery"),
    SecretDocument: ("secret", "ChangedSecret"),
}
"""The documents that have a brief form, each with its kind and the name of the shape that covers both forms."""


@cache
def derive_shape(document_type: Any) -> type[BaseModel]:
    """Make the model for a `TypedDict`, or a generic one with its arguments, such as `PageDocument[RunDocument]`."""
    declared = get_origin(document_type) or document_type
    name = declared.__name__.removesuffix("Document")
    if arguments := get_args(document_type):
        name += f"[{', '.join(derive_shape(argument).__name__ for argument in arguments)}]"
    # A tree holds its own type, which pydantic finds by name.
    substitutes = _SUBSTITUTES | _derive_type_arguments(document_type) | {document_type: ForwardRef(name)}
    hints = get_type_hints(declared, include_extras=True)
    fields = {key: _translate(hint, substitutes) for key, hint in hints.items()}
    return create_model(name, __doc__=declared.__doc__, **fields)


@cache
def derive_change_shape(document_type: Any) -> tuple[DocumentKind | None, type[BaseModel]]:
    """Make the model for a document that answers a change, and give its kind too if the answer may be brief."""
    if document_type not in _CHANGE_SHAPES:
        return None, derive_shape(document_type)
    kind, name = _CHANGE_SHAPES[document_type]
    either: Any = derive_shape(document_type) | derive_shape(BRIEF_FORMS[kind])
    return kind, create_model(name, __base__=RootModel[either], __doc__="Brief for a token without `schedule.read`.")


def _derive_type_arguments(document_type: Any) -> dict[Any, type[BaseModel]]:
    """Map each type variable of a generic `TypedDict`, or of one that it extends, to the shape of its argument."""
    return {
        variable: derive_shape(argument)
        for alias in (document_type, *getattr(document_type, "__orig_bases__", ()))
        if is_typeddict(generic := get_origin(alias))
        for variable, argument in zip(generic.__parameters__, get_args(alias), strict=True)
        if is_typeddict(argument)
    }


def _translate(hint: Any, substitutes: dict[Any, Any]) -> Any:
    """Rewrite a key's type for pydantic: a nested `TypedDict` becomes a model, and `Annotated` text a description."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        inner, description = arguments
        return Annotated[_translate(inner, substitutes), Field(description=description)]
    if origin in (Union, UnionType, list, dict):
        container: Any = Union if origin is UnionType else origin
        return container[tuple(_translate(argument, substitutes) for argument in arguments)]
    if hint in substitutes:
        return substitutes[hint]
    return derive_shape(hint) if is_typeddict(hint) else hint

"""The API's shapes that are derived from the manifest's keys and from the table of permissions."""

from datetime import timedelta
from functools import cache
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BeforeValidator, Field, create_model
from pydantic.fields import FieldInfo

from remit.api.parsing import Body, Names, Ports
from remit.manifest.keys import AfterKeys, LimitKeys, PermissionKeys, TaskKeys
from remit.manifest.values import JsonType
from remit.model.access.permission_kind import PermissionKind, ValueType
from remit.model.access.permissions import BOUNDED_KINDS, PERMISSION_KINDS, SETUP_KINDS
from remit.validation import Section

_CredentialMap = dict[str, str | list[str]]
_SHAPE_NAMES = {TaskKeys: "Definition", PermissionKeys: "Permissions", LimitKeys: "Limits"}
"""Any other shape is named after its class, as `After` is after `AfterKeys`."""
_DEFINITION_DESCRIPTION = (
    "A task's manifest keys, with `shell` or `prompt`. A request may also use the manifest's short forms."
)


@cache
def _derive_shape(section: type[Section]) -> Any:
    """Make the model that describes a map of manifest keys as JSON."""
    name = _SHAPE_NAMES.get(section) or section.__name__.removesuffix("Keys")
    fields = {key: _derive_field(field) for key, field in section.model_fields.items()}
    return create_model(name, __doc__=_DEFINITION_DESCRIPTION if section is TaskKeys else None, **fields)


def _derive_field(field: FieldInfo) -> Any:
    options: Any = field.json_schema_extra  # as `manifest.keys.key` left them
    json_type = _derive_json_type(field.annotation)
    if options["is_required"]:
        return get_args(json_type)[0], Field(description=options["api_note"])  # the type without its None
    return str | json_type if options["is_stored_short"] else json_type, Field(None, description=options["api_note"])


def _derive_json_type(annotation: Any) -> Any:
    """Return the type that a key's value has in JSON, given the type that it is parsed into."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        declared = [note.annotation for note in arguments if isinstance(note, JsonType)]
        return declared[0] if declared else _derive_json_type(arguments[0])
    if origin in (Union, UnionType, dict):
        container: Any = dict if origin is dict else Union
        return container[tuple(map(_derive_json_type, arguments))]
    if origin in (list, tuple):
        container = list
        return container[_derive_json_type(arguments[0])]
    if origin is None and issubclass(annotation, Section):
        return _derive_shape(annotation)
    return str if annotation is timedelta else annotation


def _derive_rights_field(kind: PermissionKind) -> Any:
    if kind.value_type is ValueType.CREDENTIALS:
        return _CredentialMap, {}
    return (bool, False) if kind.is_switch else Ports if kind.value_type is ValueType.PORTS else Names


After: Any = _derive_shape(AfterKeys)
_SETUP_FIELDS: dict[str, Any] = {
    kind.key: ((_CredentialMap if kind.value_type is ValueType.CREDENTIALS else list[str]) | None, None)
    for kind in SETUP_KINDS.values()
}
GrantedPermissions: Any = create_model(
    "GrantedPermissions",
    __base__=_derive_shape(PermissionKeys),
    __doc__="A task's `permissions`, with the `network`, `secrets` and `credentials` of its `setup`.",
    **_SETUP_FIELDS,
)
Definition: Any = _derive_shape(TaskKeys)
RightsChange: Any = create_model(
    "RightsChange", __base__=Body, **{kind.key: _derive_rights_field(kind) for kind in PERMISSION_KINDS}
)
Bounds: Any = create_model(
    "Bounds",
    __base__=Body,
    __doc__="The folders, hosts and other rights that a person may grant.",
    **{kind.argument: _derive_rights_field(kind) for kind in BOUNDED_KINDS},
)

RawDefinition = Annotated[dict[str, Any], BeforeValidator(lambda keys: keys, json_schema_input_type=Definition)]
"""Described as a definition, and left for the manifest's reader to judge."""

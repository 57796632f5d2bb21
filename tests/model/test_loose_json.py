import pytest

from remit.model.loose_json import LooseJson


@pytest.mark.parametrize("value", [None, 1, "a", [{"a": {"b": "c"}}], {"a": []}, {"a": {"b": True}}])
def test_what_is_missing_or_of_another_type_reads_as_empty(value):
    found = LooseJson(value)["a.b"]
    assert (found.text, found.fields, found.items, found.objects, found.of_type(int)) == ("", {}, [], [], None)


def test_what_is_there_is_read():
    found = LooseJson({"a": {"b": [{"c": "d\0"}, 2]}})["a.b"]
    [member] = found.objects
    assert (member["c"].raw_text, member["c"].text, member.fields) == ("d\0", "d\ufffd", {"c": "d\0"})
    assert found.items[1].of_type(int) == 2

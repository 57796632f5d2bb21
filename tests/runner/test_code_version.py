"""An idle server notices an upgrade without looking at each of Remit's files every time."""

import remit
from remit.runner import code_version


def test_a_replaced_file_is_noticed_at_once_and_an_edited_one_in_time(tmp_path, monkeypatch):
    monkeypatch.setattr(remit, "__path__", [str(tmp_path)])
    monkeypatch.setattr(code_version, "loaded_version", code_version.version_on_disk)
    (tmp_path / "store").mkdir()
    (module := tmp_path / "store" / "a.py").write_text("old")

    watch = code_version.CodeWatch()
    module.write_text("edited")
    assert not watch.has_changed_while_idle()
    with monkeypatch.context() as patch:
        patch.setattr(code_version, "IDLE_CHECK_SECONDS", 0)
        assert watch.has_changed_while_idle()

    watch = code_version.CodeWatch()
    module.unlink()
    module.write_text("installed anew")
    assert watch.has_changed_while_idle()

import sys
import venv

from scripts.prepare import is_usable, uv_settings


def test_an_environment_left_without_pip_is_made_again(tmp_path):
    venv.create(tmp_path, symlinks=True)

    assert not is_usable(tmp_path / "bin/python")
    assert is_usable(sys.executable)


def test_uv_is_given_pips_mirror(tmp_path, monkeypatch):
    (tmp_path / "pip.conf").write_text("[global]\nindex-url = http://127.0.0.1:1/file\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    for name in ("PIP_INDEX_URL", "UV_DEFAULT_INDEX"):
        monkeypatch.delenv(name, raising=False)
    assert uv_settings(sys.executable)["UV_DEFAULT_INDEX"] == "http://127.0.0.1:1/file"

    monkeypatch.setenv("PIP_INDEX_URL", "http://127.0.0.1:1/variable")
    assert uv_settings(sys.executable)["UV_DEFAULT_INDEX"] == "http://127.0.0.1:1/variable"

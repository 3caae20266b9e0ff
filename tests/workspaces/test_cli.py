"""`nekro workspace` and `nekro tasks`, as processes of their own."""

import json
import sys
import zipfile
from pathlib import Path

from tests.support.process import run_python


def test_an_operator_binds_a_chat_runs_a_flow_and_exports_its_file(tmp_path):
    def nekro(*arguments):
        script = Path(sys.executable).with_name("nekro")
        done = run_python(tmp_path, script, *arguments, NEKRO_LANGUAGE="en")
        assert done.returncode == 0, done.stdout
        return done.stdout

    script = "import os\nwith open(out + '/a.txt', 'w') as file: file.write(os.environ['CITY'])"
    flow = json.dumps({"goal": "write", "tasks": {"a": script}})
    (tmp_path / "flow.json").write_text(flow, encoding="utf-8-sig")

    assert "Bound to the workspace team" in nekro("workspace", "bind", "team", "local-one")
    nekro("workspace", "variable", "team", "CITY", "Oslo")
    assert "a: done" in nekro("tasks", "start", "local-one", "flow.json")
    nekro("workspace", "export", "team", "team.zip")

    with zipfile.ZipFile(tmp_path / "team.zip") as export:
        assert export.read("shared/flows/1/a.txt") == b"Oslo"

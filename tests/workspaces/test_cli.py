"""`nekro workspace` and `nekro tasks`, as processes of their own."""

import json
import zipfile

from tests.support.process import run_python

# Each command is forked from one process, which saves importing everything again.
SESSION = """
import io, os, sys
from importlib.metadata import entry_points
from nonebot_plugin_nekro.cli.client import load_app
[nekro] = [entry.load() for entry in entry_points(group="console_scripts", name="nekro")]
load_app()
for command in sys.argv[1:]:
    if not os.fork():
        sys.argv, sys.stdin = ["nekro", *command.split()], io.StringIO("s3cr3t-key\\n")
        sys.exit(nekro())
    if os.wait()[1]:
        sys.exit(f"failed: {command}")
"""


def test_an_operator_binds_a_chat_runs_a_flow_and_exports_its_file(tmp_path):
    script = "import os\nwith open(out + '/a.txt', 'w') as file: file.write(os.environ['CITY'])"
    flow = json.dumps({"goal": "write", "tasks": {"a": script}})
    (tmp_path / "flow.json").write_text(flow, encoding="utf-8-sig")
    commands = [
        "workspace bind team local-one",
        "workspace variable team CITY Oslo",
        "workspace secret team TOKEN",
        "workspace host team api.test TOKEN --everyone",
        "tasks start local-one flow.json",
        "workspace export team team.zip",
        "workspace show team",
    ]

    done = run_python(tmp_path, "-c", SESSION, *commands, NEKRO_LANGUAGE="en")

    assert done.returncode == 0, done.stdout
    assert "Bound to the workspace team" in done.stdout
    assert "a: done" in done.stdout
    assert "host: api.test gets TOKEN, for everyone" in done.stdout
    assert "s3cr3t" not in done.stdout
    with zipfile.ZipFile(tmp_path / "team.zip") as export:
        assert export.read("shared/flows/1/a.txt") == b"Oslo"

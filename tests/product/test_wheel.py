"""The built wheel, with only its declared dependencies, in a bot project of its own."""

import sys
import venv

import pytest

from nonebot_plugin_nekro.testing.model import ScriptedModel
from scripts.prepare import uv_settings
from tests.support.onebot import OneBotPeer
from tests.support.process import ROOT, BotProcess, model_settings, run_python

PROJECT = """
[tool.nonebot]
plugin_dirs = []
[tool.nonebot.plugins]
nonebot-plugin-nekro = ["nonebot_plugin_nekro"]
"""
BOT = """
import sys, nonebot
from nonebot.adapters.onebot.v11 import Adapter
nonebot.init()
nonebot.get_driver().register_adapter(Adapter)
[plugin] = nonebot.load_from_toml("pyproject.toml")
assert plugin.module.__file__.startswith(sys.prefix)
nonebot.run()
"""


def succeed(folder, *arguments, **options):
    result = run_python(folder, *arguments, **options)
    assert result.returncode == 0, result.stdout
    return result.stdout


@pytest.mark.timeout(600)
async def test_qr_codes_arrive_from_an_installed_wheel(tmp_path, play_qr_scene):
    mirror = uv_settings(sys.executable)
    # From the source archive, so that both of the published files are tried.
    succeed(tmp_path, "-m", "uv", "build", "--out-dir", "dist", ROOT, **mirror)
    venv.create(tmp_path / "venv", symlinks=True)
    python = tmp_path / "venv/bin/python"
    [wheel] = tmp_path.glob("dist/*.whl")
    succeed(tmp_path, "-m", "uv", "pip", "install", "--python", python, wheel, **mirror)
    (tmp_path / "pyproject.toml").write_text(PROJECT)
    (tmp_path / "bot.py").write_text(BOT)

    assert str(ROOT) not in succeed(tmp_path, "-c", "import sys; print(sys.path)", python=python)
    async with (
        ScriptedModel() as model,
        BotProcess(tmp_path, "bot.py", python=python, **model_settings(model)) as bot,
        OneBotPeer(bot) as qq,
    ):
        await play_qr_scene(qq, model)

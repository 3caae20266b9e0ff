import zipfile
from dataclasses import replace

import pytest

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def test_numeric_scalars_are_sent_and_other_objects_are_refused(bench):
    result = await bench.run("class N:\n  def item(self): return 3\necho(N())\necho(b'x')")
    assert bench.calls == [("echo", [3], {})]
    assert result.error.endswith("only JSON data and paths: got a value of type bytes")


async def test_threads_each_get_their_own_answer(bench):
    code = """
from concurrent.futures import ThreadPoolExecutor
print(list(ThreadPoolExecutor(8).map(echo, range(200))) == list(range(200)))"""
    assert await bench.output(code) == "True"


async def test_a_traceback_shows_only_the_scripts_frames(bench):
    result = await bench.run("import json\ndef f():\n    json.loads('')\nprint(1)\nf()")
    assert (result.status, result.output) == ("error", "1\n")
    assert result.error.splitlines() == [
        "Traceback (most recent call last):",
        '  File "<script>", line 5, in <module>',
        "    f()",
        '  File "<script>", line 3, in f',
        "    json.loads('')",
        "json.decoder.JSONDecodeError: Expecting value: line 1 column 1 (char 0)",
    ]


@pytest.mark.parametrize(
    ("code", "status", "error"),
    [
        ("exit()", "ok", ""),
        ("import sys; sys.exit(0)", "ok", ""),
        ("print('Traceback (most recent call last):')", "ok", ""),
        ("exit(2)", "error", "SystemExit: 2"),
        ("x = (", "error", "SyntaxError"),
        ("echo(a=1, a=2)", "error", "SyntaxError"),
        ("input()", "error", "EOFError"),
        ("import os; os.abort()", "crashed", "Aborted"),
    ],
)
async def test_how_a_script_ends_decides_its_status(bench, code, status, error):
    result = await bench.run(code)
    assert result.status == status
    assert error in result.error


async def test_files_left_open_are_complete(bench):
    await bench.output("""
import zipfile
text = open('shared/t', 'w'); text.write('kept')
archive = zipfile.ZipFile('shared/z', 'w'); archive.writestr('n', 'v')
def cycle(): pass""")
    assert (bench.mounts().shared / "t").read_text() == "kept"
    with zipfile.ZipFile(bench.mounts().shared / "z") as archive:
        assert archive.read("n") == b"v"


async def test_the_standard_library_and_pillow_work(bench):
    await bench.output("""
import asyncio, multiprocessing, sqlite3, ssl
from PIL import Image, ImageDraw
image = Image.new('RGB', (40, 20)); ImageDraw.Draw(image).text((0, 0), 'hi')
image.save('shared/i.jpg')
asyncio.run(asyncio.sleep(0))
def double(n): return n * 2
with multiprocessing.get_context('fork').Pool(2) as pool: assert pool.map(double, [1]) == [2]""")
    assert (bench.mounts().shared / "i.jpg").read_bytes().startswith(b"\xff\xd8")


@pytest.mark.parametrize(
    "code",
    [
        "pass",
        "echo(_ck, '你好', n=-1.5)\necho([_ck, (1, None)], {1: True})",
        "echo(1)\nfail(\n  'x')\necho(2)",
        "echo(1); stop(); echo(2)",
    ],
)
async def test_literal_calls_need_no_jail_and_give_the_same_result(bench, code):
    direct = await bench.run(code)
    calls, bench.calls = bench.calls, []
    assert not direct.jailed
    assert await bench.run(code + "\nx = 1") == replace(direct, jailed=True)
    assert bench.calls == calls


@pytest.mark.parametrize(
    "code", ["echo(1 + 1)", "echo(f'{1}')", "echo(*[1])", "echo(**{})", "echo(x)", "print(1)"]
)
async def test_anything_more_than_literal_calls_is_jailed(bench, code):
    assert (await bench.run(code)).jailed

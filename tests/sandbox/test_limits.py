import asyncio

import pytest

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest.mark.parametrize(
    "hog",
    [
        "x = b'x' * (MB * 4 * 2**20)",
        "for _ in range(4):\n  if not os.fork(): x = b'x' * (MB << 20); time.sleep(WAIT); break",
        "x = mmap.mmap(-1, MB * 4 << 20)\nfor _ in range(MB * 4): x.write(b'x' * 2**20)",
        "for n in range(4): open(f'/tmp/{n}', 'wb').write(b'x' * (MB << 20))",
    ],
)
async def test_memory_is_limited_for_the_whole_run(bench, hog):
    code = f"import mmap, os, time\n{hog}\ntime.sleep(WAIT)"
    result = await bench.run(f"MB, WAIT = 25, 30\n{code}", sandbox_memory_mb=80)
    assert result.status == "memory"
    assert "80 MB" in result.error
    await bench.output(f"MB, WAIT = 5, 0.2\n{code}", sandbox_memory_mb=80)


async def test_a_process_flood_ends_and_costs_other_chats_nothing(bench):
    flood = "import os, time\nwhile True:\n  try: os.fork()\n  except OSError: time.sleep(0.05)"
    flooding = asyncio.create_task(bench.run(f"echo()\n{flood}", sandbox_timeout=3))
    await bench.until(lambda: len(bench.processes()) > 30 or flooding.done())
    assert await bench.output("import os; os.fork() or os._exit(0); print(1)", "b") == "1"
    assert (await flooding).status == "timeout"
    assert len(bench.processes()) == 1


async def test_processes_are_limited(bench):
    code = """
import os, time
for started in range(1, COUNT):
    if os.fork() == 0: time.sleep(60); os._exit(0)
    print(started)"""
    result = await bench.run(code.replace("COUNT", "50"), sandbox_processes=8)
    assert result.output.split()[-1] == "7"
    assert "at most 8 processes" in result.error
    assert len(bench.processes()) == 1
    await bench.output(code.replace("COUNT", "8"), sandbox_processes=8)


@pytest.mark.parametrize("ending", ["", "os.chmod('shared/d', 0); time.sleep(30)"])
async def test_a_run_that_overfills_shared_loses_only_its_own_files(bench, ending):
    await bench.output("open('shared/old', 'wb').write(bytes(2**21))", sandbox_disk_mb=4)
    code = f"""
import os, time
os.mkdir('shared/d')
for n in range(8): open(f'shared/d/{{n}}', 'wb').write(bytes(2**20))
{ending}"""
    result = await bench.run(code, sandbox_disk_mb=4)
    assert result.status == "error"
    assert "4 MB" in result.error
    shared = bench.mounts().shared
    assert (shared / "old").stat().st_size == 2**21
    assert sum(file.stat().st_size for file in shared.rglob("*")) <= 2**22

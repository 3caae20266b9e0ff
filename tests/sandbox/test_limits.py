import asyncio

import pytest


async def test_an_endless_loop_times_out_with_its_output_while_others_go_on(bench):
    looping = asyncio.create_task(bench.run("print('up')\nwhile True: pass", sandbox_timeout=2))
    assert await bench.output("print(1)", "b") == "1"
    result = await looping
    assert (result.status, result.output) == ("timeout", "up\n")
    assert "2 seconds" in result.error
    assert len(bench.processes()) == 1


async def test_time_in_a_method_is_not_the_scripts(bench):
    asyncio.get_running_loop().call_later(3, bench.release.set)
    assert await bench.output("print(hold('done'))", sandbox_timeout=2) == "done"


@pytest.mark.parametrize(
    "hog",
    [
        "x = b'x' * (MB * 4 * 2**20)",
        "for _ in range(4):\n  if not os.fork(): x = b'x' * (MB << 20); time.sleep(WAIT); break",
        "x = mmap.mmap(-1, MB * 4 << 20)\nfor _ in range(MB * 4): x.write(b'x' * 2**20)",
        "for n in range(4): open(f'/tmp/{n}', 'wb').write(b'x' * (MB << 20))",
        "c = ctypes.CDLL(None); c.shmat.restype = ctypes.c_void_p\nfor _ in range(4):\n"
        "  at = c.shmat(c.shmget(0, MB << 20, 0o600), None, 0)\n"
        "  ctypes.memset(at, 1, MB << 20); c.shmdt(ctypes.c_void_p(at))",
        "for n in range(4): os.write(os.memfd_create('m'), b'x' * (MB << 20))",
    ],
)
async def test_memory_is_limited_for_the_whole_run(bench, hog):
    code = f"import ctypes, mmap, os, time\n{hog}\ntime.sleep(WAIT)"
    result = await bench.run(f"MB, WAIT = 25, 30\n{code}", sandbox_memory_mb=80)
    assert result.status == "memory"
    assert "80 MB" in result.error
    await bench.output(f"MB, WAIT = 5, 0.2\n{code}", sandbox_memory_mb=80)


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


async def test_long_output_keeps_its_head_and_tail(bench):
    output = await bench.output("print('头' + '中' * 99_998, end='尾')", sandbox_output_chars=300)
    assert output == f"头{'中' * 199}…[99700 characters left out]…{'中' * 99}尾"


async def test_a_flood_of_output_ends_the_run(bench):
    result = await bench.run("while True: print('x' * 10_000)")
    assert result.status == "output"
    assert len(result.output) < 4100


async def test_a_file_has_a_largest_size(bench):
    code = "with open('shared/f', 'wb') as file: file.write(bytes({}))"
    await bench.output(code.format(2**20), sandbox_file_mb=1)
    result = await bench.run(code.format(2**21), sandbox_file_mb=1)
    assert "A file may hold 1 MB" in result.error
    assert (bench.mounts().shared / "f").stat().st_size == 2**20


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


async def test_over_quota_a_script_can_delete_but_not_write(bench):
    await bench.output("open('shared/big', 'wb').write(bytes(2**21))")
    write = "with open('shared/new', 'w') as file: file.write('x')"
    assert "delete files first" in (await bench.run(write, sandbox_disk_mb=1)).error
    await bench.output("import os; os.remove('shared/big')", sandbox_disk_mb=1)
    await bench.output(write, sandbox_disk_mb=1)
    assert (bench.mounts().shared / "new").read_text() == "x"

"""Installing one requirement with pip, without running any of its code."""

import asyncio
import os
import re
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

from packaging.utils import canonicalize_name

# --only-binary does not cover a dependency that a wheel names by URL, which pip would build. A
# build needs a subprocess, so pip may start none but musl's loader, which it asks for a version.
_PIP = """
import os, runpy, sys

os.umask(0o022)

def refuse(event, arguments):
    if event == "subprocess.Popen" and not str(arguments[0]).startswith("/lib/ld-musl"):
        raise PermissionError("only wheels are installed")

sys.addaudithook(refuse)
runpy.run_module("pip", run_name="__main__")
"""
_OPTIONS = ("--only-binary=:all:", "--no-user", "--no-input", "--no-cache-dir", "--quiet")


class PipFailed(Exception):
    """Carries pip's own words, which may name the index. They are for the operator only."""


async def install(requirement: str, target: Path, index: str | None) -> None:
    """`target` lies in an otherwise empty folder, which takes pip's temporary files."""
    environment = os.environ | {
        "TMPDIR": str(target.parent),
        "PIP_REQUIRE_VIRTUALENV": "0",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    }
    if index:  # Not an argument, which every user of the machine could read.
        environment["PIP_INDEX_URL"] = index
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-c", _PIP, "install", *_OPTIONS),
        *("--target", str(target), "--", requirement),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd=target.parent,
        env=environment,
    )
    try:
        output, _ = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode:
        raise PipFailed(re.sub(r"//[^/\s]*@", "//", output.decode(errors="replace")))


def import_name(project: str, folder: Path) -> str:
    """The module that a project is known by, judged from the files its wheel lists."""
    modules = set()
    for distribution in distributions(name=project, path=[str(folder)]):
        for file in distribution.files or ():
            *parents, stem = *file.parts[:-1], file.name.partition(".")[0]
            parts = parents if stem == "__init__" else [*parents, stem]
            if file.suffix in (".py", ".so") and parts and all(map(str.isidentifier, parts)):
                modules.add(".".join(parts))

    def rank(module: str) -> tuple[object, ...]:
        name = canonicalize_name(module)
        aside = module.startswith(("_", "test", "doc.", "docs", "example", "setup"))
        return name != project, aside, module.count("."), name not in project, module

    return min(modules, key=rank, default=project.replace("-", "_"))

"""A real bot's folder and database, seen from outside."""

import asyncio
import sqlite3
import sys
import tarfile
from contextlib import closing
from pathlib import Path

import asyncpg

from tests.support.process import run_python

NEKRO = str(Path(sys.executable).with_name("nekro"))


def data_of(folder):
    return folder / "data" / "nonebot_plugin_nekro"


async def nekro(folder, *arguments, **settings):
    return await asyncio.to_thread(run_python, folder, NEKRO, *arguments, **settings)


def read_sqlite(path, sql, mode="ro"):
    with closing(sqlite3.connect(f"file:{path}?mode={mode}", uri=True)) as file:
        return file.execute(sql).fetchall()


async def query(folder, url, sql):
    """In the bot's database: PostgreSQL at `url`, or else its SQLite file."""
    if not url:
        return read_sqlite(data_of(folder) / "nekro.sqlite3", sql)
    connection = await asyncpg.connect(url)
    try:
        return [tuple(row) for row in await connection.fetch(sql)]
    finally:
        await connection.close()


def indexed(folder):
    """The texts that search can find, without their speakers."""
    rows = read_sqlite(data_of(folder) / "index.sqlite3", "SELECT text FROM entries")
    return {text.rpartition(": ")[2].removeprefix("Bot").strip() for (text,) in rows}


def contents(archive):
    with tarfile.open(archive) as opened:
        return {entry.name: opened.extractfile(entry).read() for entry in opened}

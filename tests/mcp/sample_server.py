"""A real MCP server for what the published ones never do. Usage: sample_server.py [TOOLS]"""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("sample")


@server.tool()
def pid() -> int:
    return os.getpid()


@server.tool()
def spawn() -> list[int]:
    """Start two helpers that ignore SIGTERM, one of them in a session of its own."""
    command = ["sh", "-c", "trap '' TERM; exec sleep 300"]
    return [subprocess.Popen(command, start_new_session=own).pid for own in (False, True)]


@server.tool()
async def hold(mark: str) -> None:
    """Note that the call began, and never answer."""
    with Path(mark).open("a") as file:
        file.write("began\n")
    await asyncio.Event().wait()


@server.tool()
def flood(chars: int) -> str:
    return "x" * chars


@server.tool()
def blab() -> str:
    """Say the token on every channel, and die."""
    os.write(2, f"token {os.environ['TOKEN']}\n".encode())
    os._exit(3)


@server.tool()
async def grow(ctx: Context) -> None:
    server.add_tool(lambda: "new", "grown")
    await ctx.notify_tools_changed()


def named(name):
    server.add_tool(lambda: name, name)


def numbered(number):
    def search(query: str, limit: int = 10, include_archived: bool = False) -> str:
        return f"{number}:{query}"

    about = f"Search collection {number} for the records that match a query, newest first. " * 3
    server.add_tool(search, f"search_records_in_collection_{number}", description=about)


for name in ("a-b", "a.b", "a_b"):
    named(name)
for number in range(int(sys.argv[1]) if sys.argv[1:] else 0):
    numbered(number)
server.run()

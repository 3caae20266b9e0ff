import asyncio
from types import SimpleNamespace

from nonebot_plugin_nekro.sandbox import proxy
from nonebot_plugin_nekro.sandbox.guest.wire import Kind
from nonebot_plugin_nekro.sandbox.tunnels import Tunnel


def test_a_long_answer_of_a_route_arrives_on_asyncios_own_loop():
    answer, received = b"x" * 4_000_000, bytearray()

    async def route(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(answer)

    def take(kind, body):
        if kind == Kind.DATA:
            received.extend(body)
            tunnel.deliver(Kind.TAKEN, b"")

    tunnel = Tunnel(b"", take)
    tunnel.deliver(Kind.DATA, b"GET http://api/ HTTP/1.1\r\n\r\n")
    loop = asyncio.SelectorEventLoop()
    try:
        loop.run_until_complete(proxy.serve(SimpleNamespace(routes={"api": route}), tunnel))
    finally:
        loop.close()
    assert received == answer

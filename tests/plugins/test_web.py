import socket

import httpx2
import pytest

from nonebot_plugin_nekro.api import web

PROXY = "http://127.0.0.1:7890"


@pytest.mark.parametrize("body", ["朱镕基", "<p>朱镕基", '<meta charset="big5"><p>朱镕基'])
async def test_a_page_comes_through_the_proxy_in_the_encoding_of_its_header(
    start, monkeypatch, body
):
    await start(sandbox_proxy=PROXY)
    proxies, headers = [], {"Content-Type": "text/html; charset=GB2312"}

    def transport(proxy, **_):
        proxies.append(proxy)
        page = httpx2.Response(200, content=body.encode("gbk"), headers=headers)
        return httpx2.MockTransport(lambda _: page)

    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: [(0, 0, 0, "", ("93.184.216.34", 443))])
    monkeypatch.setattr(httpx2, "AsyncHTTPTransport", transport)

    assert (await web.read("site.test")).text == "朱镕基"
    assert proxies == [PROXY]

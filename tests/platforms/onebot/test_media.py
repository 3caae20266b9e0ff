import base64

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from nonebot_plugin_nekro.errors import DownloadError, TooLarge
from tests.support.onebot import ALICE, segment

PNG = b"\x89PNG\r\n\x1a\n" + bytes(2000)
EXPIRED = b'{"retcode": -5503007, "retmsg": "download url has expired"}'


@pytest.fixture
async def site():
    async def serve(request):
        return web.Response(body=PNG if request.path == "/fresh" else EXPIRED)

    app = web.Application()
    app.router.add_get("/{name}", serve)
    async with TestServer(app) as server:
        yield f"http://127.0.0.1:{server.port}"


@pytest.fixture
def received(core, qq, group):
    async def receive(kind, **data):
        await qq.say(group, segment(kind, **data))
        [attachment] = (await core.event(group)).attachments
        return attachment

    return receive


@pytest.mark.parametrize("kind", ["image", "video"])
async def test_media_comes_from_its_link(core, qq, received, site, kind):
    attachment = await received(kind, file="x" * 500, url=f"{site}/fresh")

    assert (attachment.kind, await core.fetch(attachment)) == (kind, PNG)
    assert qq.calls == []


async def test_voice_comes_as_mp3_and_only_failing_that_from_its_link(core, qq, received, site):
    voice = await received("record", file="a.amr", url=f"{site}/fresh")
    qq.answers["get_record"] = {"base64": base64.b64encode(b"ID3 sound").decode()}

    assert (voice.kind, await core.fetch(voice)) == ("audio", b"ID3 sound")
    assert qq.called("get_record")[0]["out_format"] == "mp3"

    qq.answers["get_record"] = {"file": "/elsewhere/a.mp3"}
    assert await core.fetch(voice) == PNG


async def test_an_expired_link_is_refreshed(core, qq, received, site):
    qq.answers["get_image"] = {"file": "/elsewhere/a.png", "url": f"{site}/fresh"}

    assert await core.fetch(await received("image", file="a.png", url=f"{site}/old")) == PNG


async def test_a_json_error_is_not_an_image_and_one_refresh_is_all(core, qq, received, site):
    qq.answers["get_image"] = {"url": f"{site}/old"}

    with pytest.raises(DownloadError, match="expired"):
        await core.fetch(await received("image", file="a.png", url=f"{site}/old"))
    assert len(qq.calls) == 1


async def test_a_json_file_is_not_taken_for_an_error(core, received, site):
    file = await received("file", file="a.json", file_size=len(EXPIRED), url=f"{site}/json")

    assert await core.fetch(file) == EXPIRED


async def test_a_local_path_is_never_read(core, qq, received, tmp_path):
    (path := tmp_path / "private.png").write_bytes(PNG)
    qq.answers["get_image"] = {"file": str(path), "url": str(path)}

    with pytest.raises(DownloadError, match="no link"):
        await core.fetch(await received("image", file=str(path), url=path.as_uri()))


async def test_a_group_files_link_is_asked_for(core, qq, group, site):
    qq.answers["get_group_file_url"] = {"url": f"{site}/fresh"}
    file = {"id": "/abc", "name": "a.png", "size": len(PNG), "busid": 102}
    await qq.notice("group_upload", group_id=group, user_id=ALICE, file=file)

    assert await core.fetch((await core.event(group)).attachments[0]) == PNG
    [asked] = qq.called("get_group_file_url")
    assert (asked["group_id"], asked["file_id"], asked["busid"]) == (group, "/abc", 102)


async def test_a_private_files_link_is_asked_for(core, qq, group, site):
    qq.answers["get_private_file_url"] = {"url": f"{site}/fresh"}
    await qq.say(None, segment("file", file="a.png", file_id="f1"), user=group)

    assert await core.fetch((await core.event(f"private_{group}")).attachments[0]) == PNG


async def test_a_file_without_a_link_comes_as_base64(core, qq, received):
    qq.answers["get_file"] = {"file": "/elsewhere/a", "base64": base64.b64encode(PNG).decode()}
    file = await received("file", file="a.png", file_id="f1")

    assert await core.fetch(file) == PNG
    with pytest.raises(TooLarge):
        await core.fetch(file, limit=100)


async def test_base64_is_not_asked_for_when_it_would_break_the_connection(core, qq, received):
    file = await received("file", file="a.zip", file_id="f1", file_size=20 * 2**20)

    with pytest.raises(DownloadError):
        await core.fetch(file, limit=30 * 2**20)
    assert qq.called("get_file") == []


@pytest.mark.parametrize("declared", [1, 10**9])
async def test_the_size_cap_holds_whatever_size_was_declared(core, qq, received, site, declared):
    image = await received("image", file="a.png", file_size=declared, url=f"{site}/fresh")

    with pytest.raises(TooLarge):
        await core.fetch(image, limit=100)
    assert qq.calls == []

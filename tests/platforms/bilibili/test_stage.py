"""The stage page, in Chromium."""

import base64
import io
import wave
from urllib.parse import quote

import aiohttp
import pytest_asyncio
from PIL import Image
from playwright.async_api import expect

from nonebot_plugin_nekro.testing.model import RawResponse
from tests.platforms.bilibili.peer import STAGE_KEY, Site
from tests.platforms.conformance import in_module_loop, running, sending
from tests.support.browser import open_page, running_browser

pytestmark = in_module_loop

MARKUP = "<img src=x onerror=\"document.title='owned'\"><b>你好</b>"
RECORD = """async () => {
    const canvas = Object.assign(document.createElement("canvas"), { width: 64, height: 48 });
    const pen = canvas.getContext("2d");
    const recorder = new MediaRecorder(canvas.captureStream(), { mimeType: "video/webm" });
    const parts = [];
    const painting = setInterval(() => pen.fillRect(0, 0, 64, 48), 20);
    await new Promise(done => {
        recorder.onstop = done;
        recorder.ondataavailable = ({ data }) => {
            parts.push(data);
            if (new Blob(parts).size > 400 && recorder.state === "recording") recorder.stop();
        };
        recorder.start(100);
    });
    clearInterval(painting);
    return (await new Blob(parts).bytes()).toBase64();
}"""


def sound(seconds):
    with wave.open(data := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(int(16000 * seconds)))
    return data.getvalue()


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def scene(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stage")
    settings = {"STAGE_KEY": STAGE_KEY, "SPEECH_MODEL": "reader", "IMAGE_MODEL": "painter"}
    async with running(Site(), folder, **{f"NEKRO_{k}": v for k, v in settings.items()}) as scene:
        scene.url = f"{scene.bot.url}/nekro/stage"
        yield scene


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    # As in OBS.
    async with running_browser("--autoplay-policy=no-user-gesture-required") as browser:
        yield browser


@pytest_asyncio.fixture(loop_scope="module")
async def page(scene, browser):
    async with open_page(browser, f"{scene.url}#{quote(STAGE_KEY)}") as page:
        await page.wait_for_function("() => shown")
        await page.evaluate("""() => {
            window.subtitles = [], window.heard = [];
            new MutationObserver(() => subtitles.push(subtitle.innerText))
                .observe(subtitle, { childList: true });
            voice.addEventListener("ended", () => heard.push(voice.duration), { capture: true });
        }""")
        yield page


async def test_markup_stays_text_in_subtitles_and_on_the_board(scene, page):
    await scene.turn(MARKUP, f"whiteboard({MARKUP!r})\nsend_msg_text(_ck, {MARKUP!r})")

    await expect(page.locator("#board")).to_have_text(MARKUP)
    await page.wait_for_function("text => subtitles.includes(text)", arg=MARKUP)
    assert (await page.locator("img, b").count(), await page.title()) == (0, "Nekro stage")
    assert "subtitles without speech" in scene.bot.log


async def test_replies_and_audio_files_are_played_in_order(scene, page):
    scene.model.route("/audio/speech", RawResponse(sound(0.25), content_type="audio/wav"))
    await scene.turn("sing", f"send_msg_text(_ck, 'Listen.')\n{sending(sound(0.125))}")
    await page.wait_for_function("() => heard.length === 3")

    assert await page.evaluate("heard") == [0.25, 0.125, 0.25]
    assert scene.model.calls["/audio/speech"][-2]["input"] == "Listen."
    await expect(page.locator("#subtitle")).to_be_hidden()


async def test_the_drawing_plugins_image_goes_on_the_board_and_outlasts_a_reload(scene, page):
    Image.new("RGB", (320, 200), "teal").save(png := io.BytesIO(), "PNG")
    drawn = {"data": [{"b64_json": base64.b64encode(png.getvalue()).decode()}]}
    scene.model.route("/images/generations", RawResponse.json(drawn))
    await scene.turn("draw", "send_msg_file(_ck, draw_image('the sea'))")
    await page.reload()
    await page.wait_for_function("() => board.querySelector('img')?.naturalWidth === 320")
    view = Image.open(io.BytesIO(await page.screenshot(omit_background=True))).convert("RGBA")

    assert view.getpixel((370, 270)) == (0, 128, 128, 255)
    assert view.getpixel((1100, 270))[3] == 0


async def test_a_video_plays_on_the_board(scene, page):
    await scene.turn("film", sending(base64.b64decode(await page.evaluate(RECORD))))

    await page.wait_for_function("() => board.querySelector('video')?.played.length")
    assert await page.evaluate("board.firstChild.videoWidth") == 64


async def test_long_text_shrinks_to_fit_and_the_board_can_be_put_away(scene, page):
    await scene.turn("notes", f"whiteboard({'很长的板书。' * 160!r})")
    await expect(page.locator("#board")).to_contain_text("很长")
    assert await page.evaluate("board.scrollHeight <= board.clientHeight")

    await scene.turn("enough", "whiteboard('')")
    await expect(page.locator("#board")).to_be_hidden()


async def test_a_lost_danmaku_is_no_failure_while_the_stage_speaks(scene, page):
    asked = len(scene.model.requests)
    scene.peer.send_replies.append({"code": 10030, "message": "too fast"})
    await scene.turn("quick", "send_msg_text(_ck, 'Said once.')")

    await page.wait_for_function("() => subtitles.includes('Said once.')")
    assert len(scene.model.requests) == asked + 1
    assert "A danmaku was not sent" in scene.bot.log


async def test_nothing_shows_without_the_key(scene, browser):
    await scene.turn("write", "whiteboard('for the audience')")
    async with open_page(browser, f"{scene.url}#guess") as page:
        await expect(page.locator("#problem")).to_contain_text("Wrong key")
        assert "for the audience" not in await page.content()
    async with aiohttp.request("GET", f"{scene.url}/media/1") as response:
        assert response.status == 404
    assert "stage key" not in scene.bot.log.replace("%20", " ")

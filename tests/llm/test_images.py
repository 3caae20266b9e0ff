import base64
import io

import pytest
from PIL import Image

from nonebot_plugin_nekro.errors import MethodError
from nonebot_plugin_nekro.llm import image_part


def saved(image, kind, **options):
    output = io.BytesIO()
    image.save(output, kind, **options)
    return output.getvalue()


async def seen(data):
    head, _, encoded = (await image_part(data))["image_url"]["url"].partition(",")
    image = Image.open(io.BytesIO(base64.b64decode(encoded)))
    assert head == f"data:{image.get_format_mimetype()};base64"
    return image


async def test_an_animation_becomes_its_first_frame():
    red, blue = (Image.new("RGB", (40, 40), colour) for colour in ("red", "blue"))

    image = await seen(saved(red, "GIF", save_all=True, append_images=[blue]))

    assert image.format == "JPEG"
    assert image.getpixel((9, 9)) == pytest.approx((255, 0, 0), abs=5)


async def test_a_photograph_is_turned_upright_shrunk_and_stripped():
    exif = Image.Exif()
    exif[0x0112] = 6

    image = await seen(saved(Image.new("L", (8000, 4000)), "JPEG", exif=exif))

    assert image.size == (640, 1280)
    assert not image.getexif()


@pytest.mark.parametrize(
    ("mode", "colour", "level"), [("RGBA", (0, 0, 0, 0), 255), ("I;16", 32896, 128)]
)
async def test_transparent_and_deep_images_keep_their_look(mode, colour, level):
    image = await seen(saved(Image.new(mode, (40, 40), colour), "PNG"))

    assert image.getpixel((9, 9)) == pytest.approx((level,) * 3, abs=3)


async def test_a_small_file_of_too_many_pixels_is_refused():
    with pytest.raises(MethodError, match="25 megapixels"):
        await image_part(saved(Image.new("1", (6000, 6000)), "PNG"))


@pytest.mark.parametrize(
    "data",
    [b"", b'{"retcode": -5503007}', saved(Image.effect_noise((99, 99), 50), "PNG")[:999]],
    ids=["empty", "json", "cut short"],
)
async def test_anything_else_is_refused(data):
    with pytest.raises(MethodError, match="not an image"):
        await image_part(data)

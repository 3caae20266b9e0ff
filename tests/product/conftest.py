import io
import zipfile

import pytest
from PIL import Image

from tests.support.onebot import new_id

LINK = "https://example.org/picnic"
PROGRAM = f"""
import zipfile

qrcode = dynamic_importer("qrcode")
with zipfile.ZipFile("./shared/codes.zip", "w") as archive:
    for size in (4, 8, 16):
        with archive.open(f"qr_{{size}}.png", "w") as entry:
            qrcode.make("{LINK}", box_size=size).save(entry)
send_msg_file(_ck, "./shared/codes.zip")
"""


def read_qr_code(image):
    """The text of an undamaged QR code of version 2, which has one block, in byte mode."""
    cell = image.width // 33  # 25 modules, and a margin of 4.
    pixels = image.convert("L")

    def dark(row, column):
        return pixels.getpixel(((column + 4) * cell, (row + 4) * cell)) < 128

    masks = (
        lambda r, c: (r + c) % 2,
        lambda r, c: r % 2,
        lambda r, c: c % 3,
        lambda r, c: (r + c) % 3,
        lambda r, c: (r // 2 + c // 3) % 2,
        lambda r, c: r * c % 2 + r * c % 3,
        lambda r, c: (r * c % 2 + r * c % 3) % 2,
        lambda r, c: ((r + c) % 2 + r * c % 3) % 2,
    )
    mask = masks[(dark(8, 2) << 2 | dark(8, 3) << 1 | dark(8, 4)) ^ 0b101]
    bits = ""
    for strip, right in enumerate(range(24, 8, -2)):
        for row in range(25) if strip % 2 else range(24, -1, -1):
            for column in (right, right - 1):
                corner = row < 9 and column > 16
                alignment = 16 <= row <= 20 and 16 <= column <= 20
                if not (corner or alignment or row == 6):
                    bits += str(int(dark(row, column) ^ (mask(row, column) == 0)))
    length = int(bits[4:12], 2)
    return int(bits[12 : 12 + 8 * length], 2).to_bytes(length).decode()


@pytest.fixture
def group():
    return new_id()


@pytest.fixture
def play_qr_scene(group):
    async def play(qq, model):
        model.will_write(f"```python{PROGRAM}```")

        await qq.ask(group, f"make {LINK} into QR codes in three sizes, zipped")

        [sent] = await qq.replies(group)
        assert sent.action == "upload_group_file", model.prompts[-1]
        assert sent.params["name"] == "codes.zip"
        with zipfile.ZipFile(io.BytesIO(sent.file)) as archive:
            assert archive.namelist() == ["qr_4.png", "qr_8.png", "qr_16.png"]
            images = [Image.open(io.BytesIO(archive.read(name))) for name in archive.namelist()]
        assert [image.width for image in images] == [132, 264, 528]
        assert [read_qr_code(image) for image in images] == [LINK] * 3

    return play

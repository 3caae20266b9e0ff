import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nonebot_plugin_nekro.chat.markup import fence_after, flatten, spans
from nonebot_plugin_nekro.chat.platform import Abilities, Mention
from nonebot_plugin_nekro.chat.splitting import split

PROSE = ["word ", "汉字", "。", "🙂", "\n", "x" * 70, "[@id:7@]"]
FENCES = ["\n```py\n", "\n```\n", "\n````\n"]
UNITS = st.sampled_from(["characters", "utf16", "bytes"])


def texts(pieces):
    return st.lists(st.sampled_from(pieces), max_size=120).map("".join)


def written(text, abilities):
    return [
        "".join(part if isinstance(part, str) else f"<@{part.user_id}>" for part in parts)
        for parts in split(text, abilities)
    ]


def shown(text):
    """Each visible character, and whether it is code."""
    return [(c, "block" in span.styles) for span in spans(text) for c in "".join(span.text.split())]


@settings(derandomize=True, deadline=None)
@given(texts(PROSE + FENCES), st.integers(20, 200), UNITS)
def test_plain_text_fits_the_limit_and_loses_nothing(text, limit, unit):
    abilities = Abilities(limit, unit, mentions=True)
    messages = written(text, abilities)

    assert all(abilities.measure(each) <= limit and each.strip() for each in messages)
    assert "".join("".join(messages).split()) == "".join(text.replace("[@id:7@]", "<@7>").split())


@settings(derandomize=True, deadline=None, max_examples=300)
@given(texts(PROSE + FENCES), st.integers(60, 200), UNITS)
def test_markdown_fits_with_its_fences_and_code_stays_code(text, limit, unit):
    abilities = Abilities(limit, unit, markdown=True, mentions=True)
    messages = written(text, abilities)

    assert all(abilities.measure(each) <= limit for each in messages)
    assert not any(map(fence_after, messages[:-1]))
    assert [c for each in messages for c in shown(each)] == shown(text.replace("[@id:7@]", "<@7>"))


def test_a_joined_emoji_is_not_cut():
    family = "👨‍👩‍👧"
    assert written(family * 5, Abilities(12)) == [family * 2, family * 2, family]


@pytest.mark.parametrize("everyone", ["all", "ALL", "0", "000", "everyone"])
def test_nothing_pings_everyone(everyone):
    (parts,) = split(f"[@id:{everyone}@] and [@id:10;nickname:Bob@]", Abilities(mentions=True))

    assert [part for part in parts if isinstance(part, Mention)] == [Mention("10", "Bob")]


@pytest.mark.parametrize(
    ("text", "flat"),
    [
        ("# Plan\n\n## Step\n**Do** it *now*, ~~not~~ so", "Plan\n\nStep\nDo it now, not so"),
        ("这是**重点**，**注意：**别忘", "这是重点，注意：别忘"),
        ("see [docs](https://a.example/x_(y))", "see docs (https://a.example/x_(y))"),
        ("run `a **b** c`, **or `d`**", "run a **b** c, or d"),
        (
            "So:\n```py\n## note\n  x = `y` + **z**\n```\nDone",
            "So:\n## note\n  x = `y` + **z**\nDone",
        ),
        ("````\n```\ninner\n```\n````", "```\ninner\n```"),
    ],
)
def test_markdown_is_flattened(text, flat):
    assert flatten(text) == flat


@pytest.mark.parametrize(
    "text",
    [
        "2*3*4 and 2 * 3 * 4 and 2**3**4 and (a+b)**2 + (c)**2",
        "def __init__(self, *args, **kwargs): f(**a, **b)",
        "# a comment\nx = 1\n    indented\n* item\n- item\n1. item\n> quote\n",
        "src/**/*.py, *.txt and *.md, C:\\Users\\_me_\\*",
        "(*^▽^*) (*╹▽╹*) 好的~~谢谢~~ ¯\\_(ツ)_/¯ <b>&amp;",
        "https://a.example/~~x~~/**y**/ table[1](2)",
        "~~~~~~\nornament\n~~~~~~",
        "138****1234 ***",
        "```",
    ],
)
def test_what_is_meant_literally_stays(text):
    assert flatten(text) == text


def test_an_unfinished_mention_does_not_swallow_the_next():
    text = "[@id:[@id:1;nickname:[@id:7@]"
    assert split(text, Abilities(mentions=True)) == [("[@id:[@id:1;nickname:", Mention("7"))]

import pytest
import pytest_asyncio

from nonebot_plugin_nekro.platforms.email.platform import Email
from tests.platforms.conformance import Conformance, Upload, in_module_loop, running, sending
from tests.platforms.email.servers import ALICE, PASSWORD, PostOffice, letter

pytestmark = in_module_loop
OWNER = "boss@example.org"
PROOF = "mx.example.com; dkim=pass; dmarc=pass (p=NONE) header.from=example.org"


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def scene(tmp_path_factory, dovecot):
    office = PostOffice(dovecot)
    await office.deliver(letter("from before the first start"))
    settings = {
        "SUPERUSERS": "Boss@example.org",
        "NEKRO_EMAIL_AUTHSERV_ID": "mx.example.com",
        "NEKRO_MAX_FILE_MB": 1,
    }
    async with running(office, tmp_path_factory.mktemp("email"), **settings) as scene:
        yield scene


class TestEmail(Conformance):
    abilities = Email.abilities


async def test_the_existing_inbox_is_not_answered_and_nothing_is_marked_read(scene, dovecot):
    await scene.turn("new")

    assert not any("before the first start" in prompt for prompt in scene.model.prompts)
    with dovecot.session(scene.peer.address) as client:
        client.select("INBOX", readonly=True)
        assert client.search(None, "SEEN") == ("OK", [b""])


async def test_the_client_names_itself_after_login(scene, dovecot):
    await scene.until(lambda: "ID sent" in dovecot.log)

    line = next(line for line in dovecot.log.splitlines() if "ID sent" in line)
    assert "imap(" in line
    assert "name=nekro, version=1.0, vendor=nekro" in line


async def test_a_turn_is_one_mail_in_the_thread_and_goes_to_the_author(scene):
    long_id = f"<{'x' * 120}@example.org>"
    program = (
        f"send_msg_text(_ck, '一')\n{sending(b'a')}\n{sending(b'b')}\nsend_msg_text(_ck, '二')"
    )
    headers = {"Subject": "周末计划", "References": "<a@b> <c@d>", "Reply_To": "eve@example.org"}
    mail = b"Message-ID: %b\r\n" % long_id.encode() + bytes(letter("plans?", **headers))
    before = len(scene.peer.mails)
    scene.model.will_write(program)
    await scene.peer.deliver(mail)
    [reply] = await scene.until(lambda: scene.peer.mails[before:])

    raw = dict(reply.raw_items())
    assert (reply["To"], reply["Subject"]) == (ALICE, "Re: 周末计划")
    assert raw["In-Reply-To"] == long_id
    assert raw["References"].split() == ["<a@b>", "<c@d>", long_id]
    assert reply["Auto-Submitted"] == "auto-replied"
    assert reply.get_body().get_content().split() == ["一", "二"]
    assert [part.get_payload(decode=True) for part in reply.iter_attachments()] == [b"a", b"b"]


async def test_each_correspondent_has_a_chat(scene):
    await scene.turn("alice's secret")
    prompt, _ = await scene.turn("from bob", sender="鲍勃 <Bob@Example.org>")

    assert '"鲍勃"("bob@example.org")' in prompt
    assert "alice's secret" not in prompt
    assert scene.peer.mails[-1]["To"] == "bob@example.org"


async def test_strangers_robots_and_our_own_mail_get_no_answer(scene):
    await scene.turn("so that there is a reply")
    asked = len(scene.model.requests)
    for mail in (
        letter("unwanted", "eve@example.net"),
        letter("unwanted", f'"{ALICE}" <eve@example.net>'),
        letter("unwanted", scene.peer.address),
        letter("unwanted", Auto_Submitted="auto-replied"),
        letter("unwanted", Authentication_Results="mx.example.com; dmarc=fail"),
        letter("unwanted", Message_ID=scene.peer.sent[-1].id),
    ):
        await scene.peer.deliver(mail)
    prompt, sent = await scene.turn("wanted")

    assert (len(scene.model.requests), len(sent)) == (asked + 1, 1)
    assert "unwanted" not in prompt
    assert "'eve@example.net' is not answered: the sender is not in NEKRO_" in scene.bot.log


async def test_a_from_line_alone_gives_no_role(scene):
    forged, _ = await scene.turn("it is me", sender=OWNER)
    proven, _ = await scene.turn("really", sender=OWNER, Authentication_Results=PROOF)

    assert f'("~{OWNER}"): "Subject: A question\\nit is me"' in forged
    assert '("Boss@example.org",owner): "Subject: A question\\nreally"' in proven


@pytest.mark.parametrize(
    ("results", "answer"), [("none", "Only"), (PROOF, "The context is cleared")]
)
async def test_an_admin_s_command_needs_a_proven_sender(scene, results, answer):
    before, command = len(scene.peer.sent), "/nekro reset\n\nSent from my phone"
    await scene.peer.say(command, sender="fay@example.org", Authentication_Results=results)

    [sent] = await scene.until(lambda: scene.peer.sent[before:])
    assert sent.text.startswith(answer)


@pytest.mark.parametrize(
    "broken",
    [
        b"Subject: =?x-unknown?B?/w==?=\r\nContent-Type: text/plain; charset=x-no\r\n\r\n\xff\xfe",
        b"Subject: =?utf-8?B?a?=\r\n\r\nA subject that is not base64.",
        b"Content-Type: text/html\r\n\r\n" + b"<div>\r\n" * 3000,
    ],
    ids=["charset", "header", "nesting"],
)
async def test_an_unreadable_mail_does_not_block_the_next(scene, broken):
    scene.model.otherwise("send_msg_text(_ck, 'Seen.')")
    before, skipped = len(scene.peer.sent), scene.bot.log.count("is skipped")
    await scene.peer.deliver(b"From: carol@example.org\r\n" + broken)
    await scene.until(lambda: scene.peer.sent[before:] or scene.bot.log.count("skipped") > skipped)

    prompt, _ = await scene.turn("the next one")

    assert "the next one" in prompt


async def test_an_oversized_mail_keeps_its_text(scene):
    prompt, _ = await scene.turn("a big one", file=Upload("file", "big.bin", bytes(2 * 2**20)))

    assert "The mail is larger than the limit of 1 MB" in prompt.partition("a big one")[2]


async def test_a_long_mail_also_comes_as_a_file(scene):
    text = "A line of a long report.\n" * 1000 + "The end."
    await scene.turn(text, sender="dan@example.org")

    assert f"Subject: A question\n{text}".encode() in [data.strip() for data in scene.uploads()]


async def test_a_busy_server_gets_the_mail_later(scene):
    scene.peer.refusals.append("451 Try again later")
    _, sent = await scene.turn("patience")

    assert (len(sent), scene.peer.refusals) == (1, [])


async def test_a_wrong_smtp_password_is_named(scene):
    scene.peer.password = "changed"
    scene.model.will_write("send_msg_text(_ck, 'Lost.')")
    await scene.peer.say("anyone?", sender="erin@example.org")
    await scene.bot.logs("Email cannot send. SMTP: The login was refused.")
    scene.peer.password = PASSWORD

    await scene.turn("and now?")

    assert PASSWORD not in scene.bot.log

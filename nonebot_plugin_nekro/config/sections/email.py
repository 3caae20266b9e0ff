import re
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr

from ..fields import About, AnyCase, Count, Section, WebAddress, Words
from ..reasons import Invalid

ADDRESS = re.compile(r"[a-z0-9!#$%&'*+/=?^_`{|}.-]{1,64}@[a-z0-9-]+(\.[a-z0-9-]+)*", re.ASCII)


def _address(value: str) -> str:
    if value and not ADDRESS.fullmatch(value):
        raise Invalid(
            "it must be a bare address, such as bot@example.com",
            "只填邮箱地址，例如 bot@example.com",
        )
    return value


def _password(password: SecretStr) -> SecretStr:
    """An app password copied from Google's page has no-break spaces, which IMAP cannot send."""
    return SecretStr(password.get_secret_value().replace("\xa0", " "))


def _senders(entries: tuple[str, ...]) -> tuple[str, ...]:
    senders = []
    for entry in entries:
        named = re.fullmatch(r"[^@]*<(.+)>", entry)
        for word in (named[1] if named else entry).lower().split():
            sender = word if word == "*" else ("" if "@" in word else "@") + word.removeprefix("*")
            if sender != "*" and not (ADDRESS.fullmatch(sender) or ADDRESS.fullmatch(f"a{sender}")):
                raise Invalid(
                    f"{word!r} is neither an address nor a domain like @example.com",
                    f"{word!r} 既不是邮箱地址，也不是 @example.com 这样的域名",
                )
            senders.append(sender)
    return tuple(senders)


def _server(protocol: str) -> AfterValidator:
    def check(value: str) -> str:
        value = value.replace("：", ":")
        url = value if "://" in value or not value else f"{protocol}s://{value}"
        parts = urlsplit(url)
        if url != value and parts.port in (25, 143, 587):
            return f"{protocol}://{value}"
        known = parts.scheme in (protocol, f"{protocol}s", f"{protocol}+plain")
        if value and not (known and parts.hostname and parts.port != 0 and not parts.username):
            raise Invalid(
                f"it must look like {protocol}s://host or {protocol}://host:port",
                f"格式须为 {protocol}s://主机 或 {protocol}://主机:端口",
            )
        return url

    return AfterValidator(check)


class EmailSettings(Section):
    """Email / 邮件"""

    email_address: Annotated[
        str,
        AnyCase,
        AfterValidator(_address),
        About(
            "The bot's mailbox; email is off if unset.", "机器人的邮箱，不设置则不启用。", "start"
        ),
    ] = ""
    email_password: Annotated[
        Annotated[SecretStr, AfterValidator(_password)] | None,
        About(
            "Its authorisation code (QQ, 163) or app password (Gmail).",
            "邮箱的授权码（QQ、163）或应用专用密码（Gmail）。",
            "start",
        ),
    ] = None
    email_allowed_senders: Annotated[
        Words,
        AfterValidator(_senders),
        About(
            "Who may write and be written to: addresses, `@example.com`, or `*` for anyone.",
            "允许往来的邮箱：地址、`@example.com`，或 `*` 表示任何人。",
            "global",
        ),
    ] = ()
    email_preset: Annotated[
        Literal["auto", "qq", "163", "126", "gmail", "outlook"],
        AnyCase,
        About(
            "Whose servers to use; `auto` goes by the address.",
            "使用哪家的服务器，`auto` 按邮箱地址判断。",
            "start",
        ),
    ] = "auto"
    email_imap_url: Annotated[
        str,
        _server("imap"),
        About(
            "Instead of the preset's: `imaps://host`, or `imap://host` for STARTTLS.",
            "自定义收信服务器：`imaps://主机`，STARTTLS 则用 `imap://主机`。",
            "start",
        ),
    ] = ""
    email_smtp_url: Annotated[
        str,
        _server("smtp"),
        About(
            "Instead of the preset's: `smtps://host`, or `smtp://host` for STARTTLS.",
            "自定义发信服务器：`smtps://主机`，STARTTLS 则用 `smtp://主机`。",
            "start",
        ),
    ] = ""
    email_user: Annotated[
        str, About("The login name, if not the address.", "登录名，默认为邮箱地址。", "start")
    ] = ""
    email_oauth_client_id: Annotated[
        str,
        About(
            "For Outlook, which takes no passwords: the id of your app registration.",
            "Outlook 不接受密码登录，请填写你注册的应用的客户端 ID。",
            "start",
        ),
    ] = ""
    email_oauth_url: Annotated[
        WebAddress, About("Microsoft's sign-in service.", "微软登录服务的地址。", "start")
    ] = "https://login.microsoftonline.com/common/oauth2/v2.0"
    email_poll_seconds: Annotated[
        float,
        Field(gt=0, le=600),
        About("Seconds between looks at the inbox.", "检查收件箱的间隔秒数。", "global"),
    ] = 20
    email_replies_per_hour: Annotated[
        Count,
        Field(ge=1, le=1000),
        About("The most mails to one correspondent in an hour.", "每小时向同一人发信的上限。"),
    ] = 10
    email_authserv_id: Annotated[
        str,
        AnyCase,
        About(
            "Your provider's name in `Authentication-Results`, such as `mx.google.com`. If set, "
            "mail that it says passed DMARC can come from an owner.",
            "邮件服务商在 `Authentication-Results` 中的名称，如 `mx.google.com`。"
            "设置后，经其确认通过 DMARC 的邮件才可能具有主人身份。",
            "start",
        ),
    ] = ""

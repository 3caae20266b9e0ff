"""Email, over IMAP and SMTP: a chat for each correspondent."""

from ...chat.platform import Platform
from ...text import Phrase
from ..discovery import Host

SETUP = Phrase(
    "Email: set NEKRO_EMAIL_ADDRESS, NEKRO_EMAIL_PASSWORD and NEKRO_EMAIL_ALLOWED_SENDERS.",
    "邮件：设置 NEKRO_EMAIL_ADDRESS、NEKRO_EMAIL_PASSWORD 和 NEKRO_EMAIL_ALLOWED_SENDERS。",
)


def create(host: Host) -> Platform | None:
    if not host.config.settings.email_address:
        return None
    from .platform import Email

    return Email(host)

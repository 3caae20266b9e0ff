from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr

from ..fields import About, Section
from ..reasons import Invalid


def _database(url: SecretStr) -> SecretStr:
    try:
        parts = urlsplit(url.get_secret_value())
        known = parts.scheme.partition("+")[0] in ("postgres", "postgresql", "asyncpg", "sqlite")
        if known and parts.port != 0 and (parts.path.strip("/") or parts.scheme == "sqlite"):
            return url
    except ValueError:
        pass  # Its message would quote part of the password.
    raise Invalid(
        "it must look like postgres://user:password@host:5432/database or sqlite:///path, with "
        "characters such as / and # in the password percent-encoded",
        "格式须为 postgres://用户:密码@主机:5432/数据库 或 sqlite:///路径，"
        "密码中的 / 和 # 等字符须用百分号编码",
    )


class StorageSettings(Section):
    """Storage / 存储"""

    database_url: Annotated[
        Annotated[SecretStr, AfterValidator(_database)] | None,
        About(
            "`postgres://user:password@host:5432/database`; SQLite in the data folder if unset.",
            "`postgres://用户:密码@主机:5432/数据库`；默认使用数据目录中的 SQLite。",
            "start",
            vital=True,
        ),
    ] = None
    turn_retention_days: Annotated[
        float,
        Field(gt=0),
        About("Days for which turn records are kept.", "回合记录的保留天数。", "global"),
    ] = 14
    upload_retention_days: Annotated[
        float,
        Field(gt=0),
        About("Days for which received files are kept.", "收到的文件的保留天数。", "global"),
    ] = 7
    message_retention_days: Annotated[
        float,
        Field(ge=0),
        About(
            "Days for which messages are kept, from their arrival or import; 0 is for ever.",
            "消息自收到或导入起的保留天数，0 为永久保留。",
        ),
    ] = 365

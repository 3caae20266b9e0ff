from typing import Annotated

from pydantic import Field

from ..fields import About, Section


class OperationSettings(Section):
    """Operations / 运维"""

    low_disk_mb: Annotated[
        float,
        Field(ge=0),
        About(
            "Alert the owners when the data folder's disk has fewer MB free.",
            "数据目录所在磁盘剩余空间低于此值（MB）时提醒主人。",
            "global",
        ),
    ] = 200

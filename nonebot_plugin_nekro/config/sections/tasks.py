from typing import Annotated

from pydantic import Field

from ..fields import About, Count, Section


class TaskSettings(Section):
    """Tasks / 任务"""

    max_tasks: Annotated[
        Count,
        Field(ge=1),
        About(
            "Tasks that run at once in the whole bot; never more than half of the jails.",
            "整个机器人同时运行的任务数；不会超过沙盒数的一半。",
            "global",
        ),
    ] = 4
    max_flows: Annotated[
        Count,
        Field(ge=1),
        About(
            "Unfinished flows in one workspace. A member of a group may hold half of them.",
            "单个工作区未完成的任务流上限，普通群成员最多占一半。",
        ),
    ] = 20
    task_minutes: Annotated[
        float,
        Field(gt=0),
        About(
            "The deadline of a task that names none, in minutes.",
            "任务未指定时限时的默认时限（分钟）。",
        ),
    ] = 30
    max_task_minutes: Annotated[
        float,
        Field(gt=0),
        About("The longest deadline of a task, in minutes.", "任务时限的上限（分钟）。"),
    ] = 120
    flow_days: Annotated[
        float,
        Field(gt=0),
        About(
            "Days for which ended flows and their logs are kept. Their files stay.",
            "已结束的任务流及其日志保留的天数；结果文件不受影响。",
            "global",
        ),
    ] = 14

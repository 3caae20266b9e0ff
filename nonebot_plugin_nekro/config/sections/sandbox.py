from typing import Annotated, Literal

from pydantic import AfterValidator, Field, SecretStr

from ..fields import About, AnyCase, Count, Section


def _index(url: SecretStr) -> SecretStr:
    if not url.get_secret_value().startswith(("http://", "https://", "file://")):
        raise ValueError("it must be an address that starts with https://, http:// or file://")
    return url


class SandboxSettings(Section):
    """Sandbox"""

    sandbox: Annotated[
        Literal["auto", "bubblewrap"],
        AnyCase,
        About("The backend; `auto` takes the first that works.", "沙盒后端。", "start"),
    ] = "auto"
    sandbox_timeout: Annotated[
        float, Field(gt=0), About("Seconds for one run.", "单次运行的时限（秒）。")
    ] = 60
    sandbox_memory_mb: Annotated[
        Count,
        Field(ge=64),
        About("Memory for all of a run's processes, in MB.", "单次运行所有进程的内存上限（MB）。"),
    ] = 384
    sandbox_processes: Annotated[
        Count,
        Field(ge=1),
        About("Processes and threads in one run.", "单次运行的进程与线程数上限。"),
    ] = 32
    sandbox_output_chars: Annotated[
        Count,
        Field(ge=100, le=1_000_000),
        About(
            "Characters kept of what a run prints, from its head and tail.",
            "单次运行的输出保留的字符数（保留开头和结尾）。",
        ),
    ] = 4000
    sandbox_file_mb: Annotated[
        float,
        Field(gt=0),
        About("The largest file a script may write, in MB.", "脚本可写入的单个文件上限（MB）。"),
    ] = 100
    sandbox_disk_mb: Annotated[
        float,
        Field(gt=0),
        About("The size of a chat's `shared/`, in MB.", "每个聊天 `shared/` 目录的容量（MB）。"),
    ] = 500
    sandbox_jails: Annotated[
        Count,
        Field(ge=1),
        About("Jails at once; further runs wait.", "同时存在的沙盒数，超出的运行排队。", "start"),
    ] = 12
    sandbox_idle_seconds: Annotated[
        float,
        Field(gt=0),
        About("Seconds for which an unused jail stays warm.", "空闲沙盒保留的秒数。", "start"),
    ] = 600
    sandbox_index_url: Annotated[
        Annotated[SecretStr, AfterValidator(_index)] | None,
        About(
            "The package index for `dynamic_importer`; pip's own configuration if unset.",
            "`dynamic_importer` 使用的软件包索引（镜像源）；默认沿用 pip 的配置。",
            "global",
        ),
    ] = None

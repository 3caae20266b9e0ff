import re
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr

from ..fields import About, AnyCase, Count, Section, Words
from ..reasons import Invalid
from .addresses import Proxy


def _index(url: SecretStr) -> SecretStr:
    if not url.get_secret_value().startswith(("http://", "https://", "file://")):
        raise Invalid(
            "it must be an address that starts with https://, http:// or file://",
            "必须是以 https://、http:// 或 file:// 开头的地址",
        )
    return url


def _hosts(typed: tuple[str, ...]) -> tuple[str, ...]:
    """People paste whole links, and write *.example.com."""
    hosts = []
    for text in (word for each in typed for word in each.split()):
        name = urlsplit(text if "://" in text else f"//{text}").hostname or ""
        hosts.append(name.removeprefix("*").strip(".").encode("idna").decode())
        if not re.fullmatch(r"[a-z0-9_.:-]+", hosts[-1]):
            raise Invalid(
                "it must list host names, such as example.com", "必须是域名列表，例如 example.com"
            )
    return tuple(hosts)


class SandboxSettings(Section):
    """Sandbox / 沙盒"""

    sandbox: Annotated[
        Literal["auto", "docker", "bubblewrap", "monty"],
        AnyCase,
        About("The backend; `auto` takes the first that works.", "沙盒后端。", "start"),
    ] = "auto"
    sandbox_image: Annotated[
        str,
        About(
            "The Docker image, which `nekro sandbox build` makes.",
            "Docker 镜像名，由 `nekro sandbox build` 构建。",
            "start",
        ),
    ] = "nekro-sandbox"
    sandbox_network: Annotated[
        Literal["public", "allowlist", "off"],
        AnyCase,
        About(
            "What scripts may reach: the `public` internet, the `allowlist` below, or `off`.",
            "脚本可访问的网络：`public` 公网，`allowlist` 仅限白名单，`off` 关闭。",
            vital=True,
        ),
    ] = "public"
    sandbox_allowed_hosts: Annotated[
        Words,
        AfterValidator(_hosts),
        About(
            "The hosts of the `allowlist` policy, each with its subdomains.",
            "`allowlist` 策略允许的域名（含子域名）。",
        ),
    ] = ()
    sandbox_proxy: Annotated[
        Proxy | None,
        About(
            "An HTTP proxy for scripts' traffic and https downloads; `HTTPS_PROXY` or the "
            "system's if unset.",
            "脚本联网和 https 下载所用的上游 HTTP 代理；默认沿用 `HTTPS_PROXY` 或系统代理。",
            "global",
        ),
    ] = None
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
    sandbox_cpus: Annotated[
        float,
        Field(ge=0.1),
        About("Processor cores for one Docker jail.", "每个 Docker 沙盒可用的 CPU 核数。"),
    ] = 1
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
    sandbox_packages_allow: Annotated[
        Words,
        About(
            "If set, the only packages that scripts may ask for beyond the common kit; `*` works.",
            "设置后，除常用库外脚本只能安装这些软件包；支持 `*` 通配。",
            "global",
        ),
    ] = ()
    sandbox_packages_deny: Annotated[
        Words,
        About(
            "Packages that are never installed, even as dependencies; `*` works.",
            "禁止安装的软件包（作为依赖也不行）；支持 `*` 通配。",
            "global",
        ),
    ] = ()
    sandbox_packages_mb: Annotated[
        float,
        Field(gt=0),
        About(
            "The size of the package cache, in MB; the longest unused are removed.",
            "软件包缓存的容量（MB），超出时清理最久未用的。",
            "global",
        ),
    ] = 2048

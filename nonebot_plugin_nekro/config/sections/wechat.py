from typing import Annotated

from pydantic import SecretStr

from ..fields import About, Section, WebAddress
from .addresses import SocketAddress


class WeChatSettings(Section):
    """WeChat and WeCom / 微信与企业微信"""

    wechat_enabled: Annotated[
        bool,
        About(
            "Answer WeChat direct chats. Log in with `nekro wechat login`.",
            "启用微信私聊，之后运行 `nekro wechat login` 扫码登录。",
            "start",
        ),
    ] = False
    wechat_base_url: Annotated[
        WebAddress, About("WeChat's iLink API.", "微信 iLink 接口地址。", "start")
    ] = "https://ilinkai.weixin.qq.com"
    wechat_cdn_url: Annotated[
        WebAddress, About("Where WeChat keeps media.", "微信媒体文件的地址。", "start")
    ] = "https://novac2c.cdn.weixin.qq.com/c2c"
    wecom_bot_id: Annotated[
        str,
        About(
            "The id of a WeCom smart bot; WeCom is off if unset.",
            "企业微信智能机器人的 Bot ID，不设置则不启用企业微信。",
            "start",
        ),
    ] = ""
    wecom_secret: Annotated[
        SecretStr | None,
        About("That bot's long-connection secret.", "该机器人长连接的 Secret。", "start"),
    ] = None
    wecom_url: Annotated[
        SocketAddress,
        About("WeCom's WebSocket.", "企业微信长连接地址。", "start"),
    ] = "wss://openws.work.weixin.qq.com"

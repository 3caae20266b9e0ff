"""A plugin with every kind of config field, a route and a page."""

from typing import Literal

from fastapi import APIRouter
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, Field, SecretStr

from nonebot_plugin_nekro.api.plugin import ConfigBase, NekroPlugin, SandboxMethodType

plugin = NekroPlugin(
    "Weather", "weather", "Forecasts for a city.", "1.0", "tests", "", webui_path="web/index.html"
)


class Proxy(BaseModel):
    password: SecretStr


@plugin.mount_config()
class Config(ConfigBase):
    CITY: str = Field("Oslo", title="City", description="When nobody names one.")
    DAYS: int = Field(3, le=7, title="Days")
    KEY: str = Field("", title="Key", json_schema_extra={"is_secret": True})
    HOURLY: bool = Field(False, title="Hourly")
    STEP: Literal[1, 3] = 1
    CHANNEL: int | None = None
    PLACES: list[str] = Field([], title="Places")
    NAMES: dict[str, str] = Field({})
    PROXY: Proxy | None = None


config = plugin.get_config(Config)


@plugin.mount_sandbox_method(SandboxMethodType.TOOL, "Forecast")
async def forecast(ctx) -> str:
    """The forecast."""
    return f"{config.DAYS} days of sun in {config.CITY}"


@plugin.mount_router()
def routes():
    router = APIRouter()
    router.post("/city")(lambda: config.CITY)
    lifted = {"Content-Security-Policy": "sandbox allow-same-origin"}
    router.get("/loose/")(lambda: HTMLResponse("Hello", headers=lifted))
    return router

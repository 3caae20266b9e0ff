from typing import Annotated

from pydantic import AfterValidator, ConfigDict, Field, JsonValue, SecretStr

from ..fields import About, AsJson, Count, Section, WebAddress, Words
from ..reasons import Invalid


def _base(url: str) -> str:
    # Providers' pages show the full address of the call, and people paste that.
    return url.rstrip("/").removesuffix("/chat/completions")


def _key(key: SecretStr) -> SecretStr:
    if not all("!" <= character <= "~" for character in key.get_secret_value()):
        raise Invalid(
            "it holds a space or a character that no API key has; copy it again",
            "含有空格或密钥中不会出现的字符，请重新复制",
        )
    return key


BaseUrl = Annotated[WebAddress, AfterValidator(_base)]
ApiKey = Annotated[SecretStr, AfterValidator(_key)]
Price = Annotated[float, Field(ge=0, le=1e9)] | None
"""For a million tokens, in the operator's currency."""


class Endpoint(Section):
    """One model at one OpenAI-compatible address."""

    model_config = ConfigDict(extra="forbid")

    model: str = Field(min_length=1)
    base_url: BaseUrl = Field(min_length=1)
    api_key: ApiKey = SecretStr("")
    vision: bool = False
    stream: bool = False
    temperature: float | None = None
    max_tokens: Count | None = None
    extra: Annotated[dict[str, JsonValue], AsJson] = {}
    input_price: Price = None
    cached_price: Price = None
    output_price: Price = None

    def cost(self, prompt: int, completion: int, cached: int) -> float | None:
        """None if it has no prices. `cached` is a part of `prompt`."""
        if self.input_price is None and self.output_price is None:
            return None
        cached, fresh = min(cached, prompt), self.input_price or 0
        reused = fresh if self.cached_price is None else self.cached_price
        written = completion * (self.output_price or 0)
        return ((prompt - cached) * fresh + cached * reused + written) / 1e6


class ModelSettings(Section):
    """Models / 模型"""

    model: Annotated[
        str, About("The default model's name at its provider.", "默认模型的名称。", "global")
    ] = ""
    model_base_url: Annotated[
        BaseUrl,
        About(
            "Its OpenAI-compatible address, such as `https://api.deepseek.com/v1`.",
            "OpenAI 兼容接口地址，例如 `https://api.deepseek.com/v1`。",
            "global",
        ),
    ] = ""
    model_api_key: Annotated[
        ApiKey,
        About(
            "Its API key, if it needs one.",
            "接口密钥（如需要）。",
            "global",
            goes_to=("model_base_url",),
        ),
    ] = SecretStr("")
    model_vision: Annotated[
        bool, About("Whether it can see images.", "模型能否识图。", "global")
    ] = False
    model_stream: Annotated[
        bool, About("Whether to stream its answers.", "是否使用流式响应。", "global")
    ] = False
    model_temperature: Annotated[
        float | None, About("Its temperature; sent only if set.", "温度，设置后才发送。", "global")
    ] = None
    model_max_tokens: Annotated[
        Count | None,
        About(
            "Its limit on one answer; sent only if set.", "单次回答上限，设置后才发送。", "global"
        ),
    ] = None
    model_input_price: Annotated[
        Price,
        About(
            "Its price for a million input tokens, for the dashboard. Use one currency throughout.",
            "每百万输入 token 的价格，用于仪表盘。请统一使用一种货币。",
            "global",
        ),
    ] = None
    model_cached_price: Annotated[
        Price,
        About(
            "The same for cached input; the input price if unset.",
            "每百万缓存命中 token 的价格，默认同输入价格。",
            "global",
        ),
    ] = None
    model_output_price: Annotated[
        Price, About("The same for output.", "每百万输出 token 的价格。", "global")
    ] = None
    models: Annotated[
        dict[str, Endpoint],
        AsJson,
        About(
            "Further endpoints by name, as JSON. Each has `model` and `base_url`, and may have "
            "`api_key`, `vision`, `stream`, `temperature`, `max_tokens`, `input_price`, "
            "`cached_price`, `output_price` and `extra` (more fields for the request).",
            "更多具名模型（JSON）。每项包含 `model` 和 `base_url`，可选 `api_key`、`vision`、"
            "`stream`、`temperature`、`max_tokens`、`input_price`、`cached_price`、"
            "`output_price` 和 `extra`（附加请求字段）。",
            "global",
        ),
    ] = {}
    chat_model: Annotated[str, About("The endpoint that answers.", "用于回答的模型。")] = "default"
    fallback_models: Annotated[
        Words, About("Endpoints to try, in order, when it fails.", "失败时依次尝试的备用模型。")
    ] = ()
    vision_model: Annotated[
        str,
        About(
            "Describes images to a chat model that cannot see. This and the next four name an "
            "endpoint, or a model at the default model's provider.",
            "为不能识图的模型描述图片。此项及以下四项填具名模型，或默认服务商处的模型名。",
        ),
    ] = ""
    image_model: Annotated[str, About("Draws images.", "绘图模型。")] = ""
    image_edit_model: Annotated[
        str, About("Edits images; the one that draws if unset.", "改图模型，默认同绘图模型。")
    ] = ""
    speech_model: Annotated[str, About("Turns text into speech.", "语音合成模型。")] = ""
    transcription_model: Annotated[str, About("Transcribes voice messages.", "语音识别模型。")] = ""
    speech_voice: Annotated[
        str, About("The voice, as the speech model names it.", "语音合成使用的音色名称。")
    ] = "alloy"
    media_timeout: Annotated[
        float,
        Field(gt=0),
        About("Seconds for one image, speech or transcript.", "单次绘图或语音请求的时限（秒）。"),
    ] = 180
    model_timeout: Annotated[
        float, Field(gt=0), About("Seconds for one whole answer.", "单次回答的总时限（秒）。")
    ] = 120
    model_idle_timeout: Annotated[
        float,
        Field(gt=0),
        About("Seconds that a stream may stay silent.", "流式响应允许的最长静默（秒）。"),
    ] = 45
    model_cooldown: Annotated[
        float,
        Field(ge=0),
        About(
            "Seconds for which a failed endpoint is tried last.",
            "模型失败后被排到最后的时长（秒）。",
            "global",
        ),
    ] = 60
    daily_tokens: Annotated[
        Count,
        Field(ge=0),
        About(
            "Tokens a day for the whole bot; 0 is no limit.",
            "整个机器人每天的 token 上限，0 为不限。",
            "global",
        ),
    ] = 2_000_000
    chat_daily_tokens: Annotated[
        Count,
        Field(ge=0),
        About("Tokens a day for one chat; 0 is no limit.", "单个会话每天的 token 上限，0 为不限。"),
    ] = 0

    chat_daily_images: Annotated[
        Count,
        Field(ge=0),
        About(
            "Images drawn a day for one chat; 0 is no limit.", "单个会话每天的绘图上限，0 为不限。"
        ),
    ] = 20
    image_tokens: Annotated[
        Count,
        Field(ge=0),
        About(
            "The least that a drawn image counts in the token budgets.",
            "每张生成的图片至少计入预算的 token 数。",
        ),
    ] = 5000

    def endpoint_for(self, purpose: str) -> tuple[str, Endpoint] | None:
        """The name and endpoint that `NEKRO_<PURPOSE>_MODEL` stands for."""
        name = getattr(self, f"{purpose}_model") or (
            self.image_model if purpose == "image_edit" else ""
        )
        if not name:
            return None
        if endpoint := self.endpoints.get(name):
            return name, endpoint
        if provider := self.endpoints.get("default"):
            return name, Endpoint(model=name, base_url=provider.base_url, api_key=provider.api_key)
        return None

    @property
    def endpoints(self) -> dict[str, Endpoint]:
        """Every configured endpoint. The `NEKRO_MODEL*` settings make the one named `default`."""
        if not (self.model and self.model_base_url):
            return self.models
        default = Endpoint.model_construct(
            model=self.model,
            base_url=self.model_base_url,
            api_key=self.model_api_key,
            vision=self.model_vision,
            stream=self.model_stream,
            temperature=self.model_temperature,
            max_tokens=self.model_max_tokens,
            extra={},
            input_price=self.model_input_price,
            cached_price=self.model_cached_price,
            output_price=self.model_output_price,
        )
        return {"default": default, **self.models}

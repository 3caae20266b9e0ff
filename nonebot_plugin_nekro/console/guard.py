"""Stands before every route: a login, a CSRF token, a size limit and the content policy."""

import hmac

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .credentials import Credentials, csrf_token
from .web import Problem, base_of, path_of, said

COOKIE = "nekro_session"
MAX_BODY_BYTES = 64 * 2**20
MAX_LOGIN_BYTES = 4096
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "media-src 'self'; connect-src 'self'; frame-src 'self'; form-action 'self'; "
        "base-uri 'self'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    def __init__(self, app: ASGIApp, credentials: Credentials) -> None:
        self._app = app
        self._credentials = credentials

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})
        request = Request(scope)
        public = path_of(request) == "login" or path_of(request).startswith("static/")
        room = MAX_LOGIN_BYTES if public else MAX_BODY_BYTES

        async def limited() -> Message:
            nonlocal room
            message = await receive()
            room -= len(message.get("body", b""))
            if room < 0:
                size = MAX_BODY_BYTES // 2**20
                raise Problem(
                    f"At most {size} MB can be sent.", f"最多可发送 {size} MB。", status=413
                )
            return message

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        refusal = None if public else await self._refusal(request)
        return await (refusal or self._app)(scope, limited, with_headers)

    async def _refusal(self, request: Request) -> Response | None:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and await self._credentials.is_token(token):
            return None
        session = request.cookies.get(COOKIE, "")
        if not (session and await self._credentials.is_session(session)):
            if path_of(request).startswith("api/") or "hx-request" in request.headers:
                error = said(request, "Log in, or send an API token.", "请登录或提供 API 令牌。")
                return JSONResponse({"error": error}, 401, {"WWW-Authenticate": "Bearer"})
            return RedirectResponse(f"{base_of(request)}login", 303)
        request.state.csrf = csrf_token(session)
        given = request.headers.get("x-csrf-token", "").encode()
        if request.method in ("GET", "HEAD") or hmac.compare_digest(
            given, request.state.csrf.encode()
        ):
            return None
        return JSONResponse({"error": said(request, "Reload the page.", "请刷新页面后重试。")}, 403)

"""Keeps plugins' pages off the console's origin, though one server serves both."""

import re
from urllib.parse import quote

from starlette.datastructures import MutableHeaders
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

TICKET = "nekro_ticket"
"""In a request's scope: the plugin's key and the ticket that its path held."""
POLICY = "sandbox allow-scripts allow-forms allow-modals allow-popups allow-downloads"


async def confined(app: ASGIApp, key: str, scope: Scope, receive: Receive, send: Send) -> None:
    """A sandboxed page sends no cookies, so its ticket is in its path: `/plugins/KEY/~TICKET/`."""
    home, ticket = f"/plugins/{key}", ""
    if found := re.search(rf"{re.escape(home)}(/~([0-9a-f]{{64}}))/", scope["path"]):
        ticket, path = found[1], scope["path"].replace(found[1], "", 1)
        scope = {**scope, "path": path, "raw_path": quote(path).encode(), TICKET: (key, found[2])}

    async def with_policy(message: Message) -> None:
        if message["type"] == "http.response.start":
            message.setdefault("headers", [])
            headers = MutableHeaders(scope=message)
            # Added to the plugin's own, which therefore cannot lift it.
            headers.append("Content-Security-Policy", POLICY)
            headers["Referrer-Policy"] = "no-referrer"
            if ticket and "location" in headers:
                own = rf"^((?:https?://{re.escape(_host(scope))})?{re.escape(quote(home))})(?=/)"
                headers["location"] = re.sub(own, rf"\1{ticket}", headers["location"])
        await send(message)

    # To the browser, a sandboxed page's calls to its own routes are cross-origin.
    shared = CORSMiddleware(app, allow_origins=["*"], allow_methods=["*"], allow_headers=["*"])
    await shared(scope, receive, with_policy)


def _host(scope: Scope) -> str:
    return MutableHeaders(scope=scope).get("host", "")

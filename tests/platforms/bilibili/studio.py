"""VTube Studio on loopback."""

import json

from websockets.asyncio.server import serve

HOTKEYS = {"Wave": "TriggerAnimation", "Other model": "ChangeVTSModel"}


class Studio:
    def __init__(self, *, approves=True):
        self.approves, self.token, self.asked = approves, None, 0
        self.active, self.pressed, self.sessions = {"Coat.exp3.json"}, [], []

    async def __aenter__(self):
        self._server = await serve(self._serve, "127.0.0.1", 0)
        self.url = f"ws://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        await self._server.wait_closed()

    async def _serve(self, socket):
        async for frame in socket:
            request = json.loads(frame)
            kind = request["messageType"].removesuffix("Request")
            data = self._answer(socket, kind, request["data"])
            kind = "APIError" if "errorID" in data else f"{kind}Response"
            await socket.send(json.dumps(request | {"messageType": kind, "data": data}))

    def _answer(self, socket, kind, data):
        if kind == "AuthenticationToken":
            self.asked += 1
            self.token = f"token{self.asked}"
            return {"authenticationToken": self.token} if self.approves else {"errorID": 50}
        if kind == "Authentication":
            known = data["authenticationToken"] == self.token
            self.sessions += [socket] * known
            return {"authenticated": known}
        if socket not in self.sessions:
            return {"errorID": 8, "message": "Not authenticated"}
        if kind == "ExpressionActivation":
            (self.active.add if data["active"] else self.active.discard)(data["expressionFile"])
        if kind == "HotkeyTrigger":
            self.pressed.append(data["hotkeyID"])
        faces = [{"name": name, "file": f"{name}.exp3.json"} for name in ("Smile", "Cry", "Coat")]
        keys = [{"name": k, "type": v, "hotkeyID": f"id-{k}"} for k, v in HOTKEYS.items()]
        return {
            "ExpressionState": {"expressions": faces},
            "HotkeysInCurrentModel": {"availableHotkeys": keys},
        }.get(kind, {})

"""The webhook route for FastAPI, Starlette and any other ASGI framework."""

from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any

from paidhook._http import CONTENT_TYPE
from paidhook._inbox import Inbox

__all__ = ["webhook"]

type _Message = MutableMapping[str, Any]
type _Receive = Callable[[], Awaitable[_Message]]
type _Send = Callable[[_Message], Awaitable[None]]


def webhook(inbox: Inbox, endpoint: str) -> Callable[..., Any]:
    """An ASGI application: `app.add_route("/notify", webhook(inbox, "shop"))`."""
    return _Webhook(inbox, endpoint)


# Starlette routes every method to an object like this, and would take a function for a view.
class _Webhook:
    def __init__(self, inbox: Inbox, endpoint: str) -> None:
        self.__name__ = f"paidhook_{endpoint}"
        self._inbox = inbox
        self._endpoint = endpoint
        self._max_body = inbox.max_body(endpoint)

    async def __call__(self, scope: _Message, receive: _Receive, send: _Send) -> None:
        if scope["type"] != "http" or (body := await self._read(receive)) is None:
            return
        reply = await self._inbox.receive_async(
            self._endpoint,
            body,
            scope["headers"],
            method=scope["method"],
            query=scope["query_string"],
        )
        content = reply.body.encode()
        headers = [
            (b"content-type", CONTENT_TYPE.encode()),
            (b"content-length", b"%d" % len(content)),
        ]
        await send({"type": "http.response.start", "status": reply.status, "headers": headers})
        await send({"type": "http.response.body", "body": content})

    async def _read(self, receive: _Receive) -> bytes | None:
        """The body, to one byte past the limit, or None if the sender has gone."""
        chunks, wanted = [], self._max_body + 1
        while (message := await receive())["type"] == "http.request":
            chunks.append(message.get("body", b"")[:wanted])
            wanted -= len(chunks[-1])
            if not wanted or not message.get("more_body"):
                return b"".join(chunks)
        return None

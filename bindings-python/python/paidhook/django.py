"""The webhook view for Django."""

from collections.abc import Callable, Coroutine
from typing import Any

from django.conf import settings
from django.db import transaction
from django.http import HttpRequest, HttpResponse

from paidhook._http import CONTENT_TYPE, read_body
from paidhook._inbox import Inbox
from paidhook._records import Reply

__all__ = ["webhook", "webhook_async"]


def webhook(inbox: Inbox, endpoint: str) -> Callable[[HttpRequest], HttpResponse]:
    """A view: `path("notify", webhook(inbox, "shop"))`."""
    max_body = inbox.max_body(endpoint)

    def view(request: HttpRequest) -> HttpResponse:
        return _response(inbox.receive(endpoint, **_parts(request, max_body)))

    return _for_providers(view)


def webhook_async(
    inbox: Inbox, endpoint: str
) -> Callable[[HttpRequest], Coroutine[Any, Any, HttpResponse]]:
    """The same view for Django under ASGI, where it holds no thread while it waits."""
    max_body = inbox.max_body(endpoint)

    async def view(request: HttpRequest) -> HttpResponse:
        return _response(await inbox.receive_async(endpoint, **_parts(request, max_body)))

    return _for_providers(view)


def _for_providers[View: Callable[..., Any]](view: View) -> View:
    """A provider has no CSRF token and no login, and the view uses none of Django's databases."""
    # The decorators for these two would import the auth app, and hide that a view is async.
    vars(view).update(csrf_exempt=True, login_required=False)
    for alias in settings.DATABASES:
        view = transaction.non_atomic_requests(using=alias)(view)
    return view


def _parts(request: HttpRequest, max_body: int) -> dict[str, Any]:
    return {
        "body": read_body(request.read, max_body),
        "headers": request.META,
        "method": request.method,
        "query": request.META.get("QUERY_STRING"),
    }


def _response(reply: Reply) -> HttpResponse:
    return HttpResponse(reply.body, status=reply.status, content_type=CONTENT_TYPE)

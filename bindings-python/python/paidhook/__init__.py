"""Receives payment webhooks: verifies, stores, confirms and fulfils each order once."""

# These need `typing`, `json`, `logging` or `asyncio`, each slower to import than a `Verifier` is.
__lazy_modules__ = [
    "paidhook._inbox",
    "paidhook._records",
    "paidhook._stateless",
    "paidhook._types",
    "paidhook._worker",
]

from paidhook._errors import (
    ConfigError,
    PaidhookError,
    ProviderError,
    StoreError,
    UsageError,
    VerificationError,
)
from paidhook._inbox import Inbox, InboxOptions
from paidhook._native import VERSION as __version__
from paidhook._native import Event, Payment, Verifier, compare
from paidhook._records import (
    EndpointStatus,
    InboxStatus,
    Job,
    JobState,
    Order,
    Pruned,
    Reply,
    Review,
    Summary,
    Sweep,
    TimelineEntry,
)
from paidhook._stateless import (
    ApiRequest,
    Login,
    Signed,
    login_request,
    lookup_request,
    profile,
    providers,
    read_login,
    read_lookup,
    sign,
)
from paidhook._types import (
    Comparison,
    Endpoint,
    JobKind,
    Options,
    OrderStatus,
    Outcome,
    PaymentStatus,
    ReviewReason,
    Settlement,
)
from paidhook._worker import WorkOptions

__all__ = [
    "ApiRequest",
    "Comparison",
    "ConfigError",
    "Endpoint",
    "EndpointStatus",
    "Event",
    "Inbox",
    "InboxOptions",
    "InboxStatus",
    "Job",
    "JobKind",
    "JobState",
    "Login",
    "Options",
    "Order",
    "OrderStatus",
    "Outcome",
    "PaidhookError",
    "Payment",
    "PaymentStatus",
    "ProviderError",
    "Pruned",
    "Reply",
    "Review",
    "ReviewReason",
    "Settlement",
    "Signed",
    "StoreError",
    "Summary",
    "Sweep",
    "TimelineEntry",
    "UsageError",
    "VerificationError",
    "Verifier",
    "WorkOptions",
    "__version__",
    "compare",
    "login_request",
    "lookup_request",
    "profile",
    "providers",
    "read_login",
    "read_lookup",
    "sign",
]

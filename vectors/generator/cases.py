"""Collects cases and writes the file."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from .scenario import Scenario
from .values import NOW, Json, Request, b64, error, stated

GROUPS = (
    "signatures",
    "events",
    "explain",
    "compare",
    "covers",
    "sign",
    "config",
    "lookup_requests",
    "lookup_replies",
    "inbox",
)


class Vectors:
    def __init__(self) -> None:
        self._groups: dict[str, dict[str, Json]] = {group: {} for group in GROUPS}

    def about(self, subject: str, options: Json) -> Cases:
        """Adds cases with these options, whose names start with `subject`."""
        return Cases(self, subject, options)

    def add(self, group: str, name: str, case: Json) -> None:
        if name in self._groups[group]:
            raise ValueError(f"two cases in {group} are named {name!r}")
        self._groups[group][name] = {"name": name} | case

    def render(self) -> str:
        counts = {group: len(cases) for group, cases in self._groups.items()}
        groups = ",\n".join(
            f'"{group}": [\n' + ",\n".join(map(_line, cases.values())) + "\n]"
            for group, cases in self._groups.items()
        )
        return f'{{"counts": {_line(counts)},\n"cases": {{\n{groups}\n}}}}\n'


@dataclass(frozen=True)
class Cases:
    """One method for each group. An outcome made by `error` means that the call must fail."""

    vectors: Vectors
    subject: str
    options: Json

    def using(self, **options: Any) -> Cases:
        """The same with other options. None removes one."""
        return replace(self, options=stated(**(self.options | options)))

    def signature(
        self, name: str, request: Request, failure: Json | None = None, *, now: int = NOW
    ) -> None:
        self._add("signatures", name, request.to_json() | stated(now=now, error=failure))

    def events(self, name: str, request: Request, *outcome: Json, now: int = NOW) -> None:
        """`outcome` is the events, or one error."""
        provider = self.options["provider"]
        if isinstance(provider, dict):
            provider = provider.get("name") or provider["extends"]
        expected: Json = {"events": [{"provider": provider} | event for event in outcome]}
        if outcome and _is_error(outcome[0]):
            expected = {"error": outcome[0]}
        self._add("events", name, request.to_json() | {"now": now} | expected)

    def explain(
        self, name: str, request: Request, *contains: str, omits: Sequence[str] = (), now: int = NOW
    ) -> None:
        expected = {"now": now, "contains": contains, "omits": omits}
        self._add("explain", name, request.to_json() | expected)

    def sign(
        self,
        name: str,
        signed: Request,
        failure: Json | None = None,
        *,
        now: int = NOW,
        id: str | None = None,
    ) -> None:
        expected = {"error": failure} if failure else {"headers": dict(signed.headers)}
        self._add("sign", name, stated(body_base64=b64(signed.body), now=now, id=id) | expected)

    def config(
        self, name: str, *contains: str, omits: Sequence[str] = (), build: str = "verifier"
    ) -> None:
        failure = error("invalid_config", *contains, omits=omits)
        self._add("config", name, {"build": build, "error": failure})

    def lookup_request(
        self, name: str, outcome: Json | None, *, call: str = "lookup_request", **arguments: Any
    ) -> None:
        self._add("lookup_requests", name, {"call": call} | arguments | _expected(outcome))

    def lookup_reply(
        self,
        name: str,
        body: bytes,
        outcome: list[Json] | Json,
        *,
        status: int = 200,
        call: str = "read_lookup",
        **asked: str,
    ) -> None:
        given = {"call": call, "status": status, "body_base64": b64(body)}
        self._add("lookup_replies", name, given | asked | _expected(outcome))

    def scenario(self, name: str, **others: Json) -> Scenario:
        """An inbox with the endpoint `shop`, which has these options, and any `others`."""
        scenario = Scenario()
        case = {"endpoints": {"shop": self.options} | others, "now": NOW, "steps": scenario.steps}
        self.vectors.add("inbox", f"{self.subject}: {name}", case)
        return scenario

    def _add(self, group: str, name: str, case: Json) -> None:
        self.vectors.add(group, f"{self.subject}: {name}", {"options": self.options} | case)


def _is_error(outcome: object) -> bool:
    return isinstance(outcome, dict) and "code" in outcome


def _expected(outcome: object) -> Json:
    return {"error" if _is_error(outcome) else "result": outcome}


def _line(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))

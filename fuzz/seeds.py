"""Fills fuzz/corpus from the vectors and the built-in profiles."""

import base64
import hashlib
import json
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
CASES = json.loads((ROOT / "vectors/vectors.json").read_text())["cases"]
PROFILES = {
    path.stem: tomllib.loads(path.read_text()) for path in (ROOT / "core/profiles").glob("*.toml")
}
INDEX = {name: bytes([index]) for index, name in enumerate(sorted(PROFILES))}

# `sign` encrypts this, whereas a ciphertext would not survive a mutation.
PLAIN_WECHATPAY = {
    "id": "n1",
    "event_type": "TRANSACTION.SUCCESS",
    "resource": {
        "nonce": "twelve bytes",
        "ciphertext": {
            "transaction_id": "42",
            "trade_state": "SUCCESS",
            "amount": {"total": 8800, "currency": "CNY"},
        },
    },
}


def write(target: str, seed: bytes) -> None:
    folder = ROOT / "fuzz/corpus" / target
    folder.mkdir(parents=True, exist_ok=True)
    (folder / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


def main() -> None:
    write("bodies", INDEX["wechatpay"] + json.dumps(PLAIN_WECHATPAY).encode())
    for group in ("signatures", "events", "lookup_replies"):
        for case in CASES[group]:
            options, body = case["options"], base64.b64decode(case["body_base64"])
            provider = options["provider"]
            if isinstance(provider, str) and provider in PROFILES:
                options = options | {"provider": PROFILES[provider]}
                if group == "lookup_replies":
                    write("replies", INDEX[provider] + case["status"].to_bytes(2) + body)
                else:
                    lines = [case.get("query", ""), *map(":".join, case["headers"]), "", ""]
                    write("headers", INDEX[provider] + "\n".join(lines).encode() + body)
                    write("bodies", INDEX[provider] + body)
            write("profiles", json.dumps({"api_key": "key"} | options).encode() + b"\n" + body)


if __name__ == "__main__":
    main()

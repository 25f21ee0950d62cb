"""Who may do what, over HTTP and gRPC alike."""

import hmac
import time
from dataclasses import dataclass
from typing import Literal

Permission = Literal["everything", "send", "nothing"]

SIGN_IN_SECONDS = 30 * 24 * 3600
KEY_NEEDED = "missing or wrong key: send it as `Authorization: Bearer KEY`"


@dataclass(frozen=True, repr=False)
class Keys:
    api_key: str | None
    send_key: str | None

    def permission(self, authorization: str) -> Permission:
        """What the value of an `Authorization` header allows."""
        scheme, _, key = authorization.partition(" ")
        return self.permission_of_key(key if scheme.lower() == "bearer" else "")

    def permission_of_key(self, key: str) -> Permission:
        if self.api_key is None or _same(key.strip(), self.api_key):
            return "everything"
        if self.send_key is not None and _same(key.strip(), self.send_key):
            return "send"
        return "nothing"

    def issue_ticket(self) -> str:
        """Proof of a sign-in, for a cookie. Every server with the same key honours it."""
        return self._sign(str(int(time.time()) + SIGN_IN_SECONDS))

    def honours(self, ticket: str) -> bool:
        expiry = ticket.partition(".")[0]
        return _same(ticket, self._sign(expiry)) and int(expiry) > time.time()

    def _sign(self, expiry: str) -> str:
        signature = hmac.digest(f"sign-in {self.api_key}".encode(), expiry.encode(), "sha256")
        return f"{expiry}.{signature.hex()}"


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(), secret.encode())

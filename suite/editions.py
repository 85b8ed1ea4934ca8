"""The editions: named lists of cases that never change. docs/guides/editions.md is their manual."""

import hashlib
from collections.abc import Iterable, Sequence

from opgrid.flatmodel.arrays import Feed, dtype_name, to_bytes

# No release may change or remove one of these. Other cases make another edition.
CHECKSUMS = {
    "micro-1": "6c0f3ee7174975c23bc2672528ec02080d6a86176742fa4dcde42b721b3c9c07",
    "mobile-1": "71aa55de8b31b3bc0635ea2138878d8da08684894bca456191448c9c6b2b71a3",
    "llm-1": "3a9eb468b9c40f8b4f5cc803f8ab94c2954561db448c9bb6f8f63e7e5f8a351e",
}


def checksum_of(cases: Iterable[tuple[str, bytes, Sequence[Feed]]]) -> str:
    """Hash each case's id, model and inputs. What is accepted for them may be corrected later."""
    whole = hashlib.sha256()

    def add(part: bytes) -> None:
        whole.update(len(part).to_bytes(8, "little") + part)

    for case_id, model, feeds in cases:
        add(case_id.encode())
        add(model)
        for number, feed in enumerate(feeds):
            for name, values in sorted(feed.items()):
                add(f"{number} {name} {dtype_name(values)} {list(values.shape)}".encode())
                add(to_bytes(values))
    return whole.hexdigest()

"""Tell from a run's results whether the run came to its end."""

import hashlib
from collections import Counter, defaultdict

from .results import Result


class CasesDigest:
    """A digest of a list of cases, of both their order and their content."""

    def __init__(self) -> None:
        self._hash = hashlib.sha256()

    def add(self, case_id: str, digest: str) -> None:
        self._hash.update(f"{case_id} {digest}\n".encode())

    def __str__(self) -> str:
        return self._hash.hexdigest()[:32]


class Completeness:
    """Follows the results of one run, or of several whose files were joined."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[str, int]] = Counter()
        self._digests: dict[tuple[str, str], CasesDigest] = defaultdict(CasesDigest)

    def add(self, result: Result) -> None:
        self._counts[result.cases, result.planned] += 1
        if result.cases and not result.planned:  # the first release wrote only the digest
            self._digests[result.cases, result.backend].add(result.id, result.digest)

    @property
    def shortfall(self) -> str:
        """How far a run got if it stopped early, or ""."""
        for (_, planned), count in self._counts.items():
            if planned and count % planned:
                return stopped_after(count % planned, planned)
        for (cases, _), digest in self._digests.items():
            if str(digest) != cases:
                return stopped_after(self._counts[cases, 0], None)
        return ""


def stopped_after(count: int, planned: int | None) -> str:
    return f"the run stopped after {count:,} of {f'{planned:,}' if planned else 'its'} results"

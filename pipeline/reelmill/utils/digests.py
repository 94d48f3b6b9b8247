"""Many SHA-256 hashes in one array: (N, 32) uint8. As strings, a million take five times the memory."""

from collections.abc import Iterable, Iterator, Set

import numpy as np

DIGEST_BYTES = 32


def as_digests(contents: Iterable[str]) -> np.ndarray:
    return np.frombuffer(bytes.fromhex("".join(contents)), np.uint8).reshape(-1, DIGEST_BYTES)


def as_content(digest: np.ndarray) -> str:
    return digest.tobytes().hex()


def leading_numbers(digests: np.ndarray) -> np.ndarray:
    """(N,) uint64, in the same order as the hashes, and far quicker to sort."""
    return np.ascontiguousarray(digests[:, :8]).view(">u8")[:, 0].astype(np.uint64)


class SortedDigests:
    def __init__(self, digests: np.ndarray) -> None:
        """Its `order` holds their rows in `digests`. One that is there twice is kept once."""
        self._numbers, self.order = np.unique(leading_numbers(digests), return_index=True)
        self.digests = digests[self.order]

    def rows_of(self, digests: np.ndarray) -> np.ndarray:
        """(N,): where each one lies in `self.digests`, or -1."""
        if not len(self.digests):
            return np.full(len(digests), -1)
        rows = np.searchsorted(self._numbers, leading_numbers(digests)).clip(max=len(self.digests) - 1)
        return np.where((self.digests[rows].view(np.uint64) == digests.view(np.uint64)).all(axis=1), rows, -1)


class ContentSet(SortedDigests, Set[str]):
    """A set of content hashes, in their order."""

    def holds(self, digests: np.ndarray) -> np.ndarray:
        return self.rows_of(digests) >= 0

    def __contains__(self, content: object) -> bool:
        return bool(self.holds(as_digests([str(content)]))[0])

    def __iter__(self) -> Iterator[str]:
        return map(as_content, self.digests)

    def __len__(self) -> int:
        return len(self.digests)

    @classmethod
    def _from_iterable(cls, contents: Iterable[str]) -> set[str]:  # type: ignore[override]
        return set(contents)

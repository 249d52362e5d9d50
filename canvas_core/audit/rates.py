"""Shares with 95% intervals, from running sums. The replies of one conversation are not independent."""

from dataclasses import dataclass, field
from math import sqrt
from statistics import NormalDist

_Z = NormalDist().inv_cdf(0.975)
# The verdicts of this many conversations may come mixed up with each other.
_INTERLEAVED = 200


@dataclass(slots=True)
class Rate:
    """A share of passes. The study's bootstrap would need every verdict kept."""

    total: int = 0
    passed: int = 0
    conversations: int = 0
    # Sums over conversations of n², n·k and k², where k of their n verdicts are passes.
    _nn: int = 0
    _nk: int = 0
    _kk: int = 0
    _open: dict[int, tuple[int, int]] = field(default_factory=dict)  # n and k, by conversation, the latest last

    def add(self, passed: bool | None, conversation: int) -> None:
        if passed is None:
            return
        n, k = self._open.pop(conversation, (0, 0))
        self.total, self.passed, self.conversations = self.total + 1, self.passed + passed, self.conversations + (not n)
        self._nn += 2 * n + 1
        self._nk += (n + 1) * (k + passed) - n * k
        self._kk += passed * (2 * k + 1)
        self._open[conversation] = (n + 1, k + passed)
        if len(self._open) > _INTERLEAVED:
            del self._open[next(iter(self._open))]

    def estimate(self) -> tuple[float | None, float | None, float | None]:
        """Out of 100, with Wilson's interval for as many independent verdicts as these are worth."""
        if not self.total:
            return None, None, None
        share, n = self.passed / self.total, self._effective_size()
        centre = (share + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
        margin = _Z * sqrt(share * (1 - share) / n + _Z**2 / (4 * n**2)) / (1 + _Z**2 / n)
        return 100 * share, round(100 * max(centre - margin, 0), 6), round(100 * min(centre + margin, 1), 6)

    def _effective_size(self) -> float:
        total, share, groups = self.total, self.passed / self.total, self.conversations
        if groups < 2 or share in (0, 1):
            return total**2 / self._nn  # nothing shows that a conversation's verdicts can differ
        between = groups / (groups - 1) * (self._kk - 2 * share * self._nk + share**2 * self._nn) / total**2
        independent = share * (1 - share) / (total - 1)
        return total / max(between / independent, 1)

"""One comparison with a peer."""

from typing import NamedTuple


class Figure(NamedTuple):
    """`ours` over `peer` should lie within the bounds. With none, it is only reported."""

    what: str
    ours: float
    peer: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None

    @property
    def ratio(self) -> float:
        return self.ours / self.peer

    @property
    def met(self) -> bool:
        return (self.at_least or 0) <= self.ratio <= (self.at_most or float("inf"))

    def __str__(self) -> str:
        bounds = {">=": self.at_least, "<=": self.at_most}
        target = " ".join(f"{sign} {bound:g}" for sign, bound in bounds.items() if bound)
        verdict = f"  (target {target}: {'met' if self.met else 'MISSED'})" if target else ""
        return (
            f"  {self.what}: {self.ours:,.1f} against {self.peer:,.1f} {self.unit}"
            f" = {self.ratio:.3f}{verdict}"
        )

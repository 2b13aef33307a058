"""What a Notice means."""

from dataclasses import dataclass
from typing import Any

from pyumad.wire import Notice
from pyumad.wire._traps import DETAILS, Trap


@dataclass(frozen=True)
class Event:
    """A notice that the SA reported."""

    notice: Notice

    @property
    def trap(self) -> Trap | None:
        """None for a vendor's own notice."""
        return Trap(self.notice.trap_number) if self.notice.is_generic else None

    @property
    def details(self) -> Any:
        """A record of the trap's own fields, or None if its layout is not known."""
        kind = DETAILS.get(self.notice.trap_number) if self.notice.is_generic else None
        return None if kind is None else kind.view(self.notice.details)

    def to_json(self) -> dict[str, Any]:
        """The notice, with its `trap` by name and its `details` decoded. An M_Key is left out."""
        fields = {"trap": None if self.trap is None else str(self.trap)} | self.notice.to_json()
        return fields if self.details is None else fields | {"details": self.details.to_json()}

    def __str__(self) -> str:
        notice, details = self.notice, self.details
        name = f"vendor {notice.producer_type:#08x}" if self.trap is None else self.trap
        shown = {"details": notice.details.hex()} if details is None else details.to_text()
        fields = " ".join(f"{field}={text}" for field, text in shown.items())
        return f"{name} ({notice.trap_number}) from LID {notice.issuer_lid}: {fields}"

    def __repr__(self) -> str:
        return f"<Event {self}>"

"""A *record* is what an object has learned, as plain data under the names that a file gives it.

Those names are a promise to users. An attribute may be renamed freely, but its name in a file not.
"""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

type Record = dict[str, Any]
type Names = Mapping[str, str]
"""Each name in a file, with the attribute that it is saved from."""


class Recorded:
    """A part of a model, which is saved as its `STORED` attributes."""

    STORED: ClassVar[Names] = {}

    def record(self) -> Record:
        """What a file holds of it."""
        return record_of(self, self.STORED)

    @classmethod
    def from_record(cls, record: Record, *context: Any) -> Self:
        """The object again, without fitting. `context` is what `rebuild` takes."""
        self = cls.__new__(cls)
        restore(self, cls.STORED, record)
        self.rebuild(record, *context)
        return self

    def rebuild(self, record: Record, /, *context: Any, **unused: Any) -> None:
        """Set the attributes that are not stored as they are."""


def record_of(owner: object, names: Names) -> Record:
    """Some attributes, under their names in a file."""
    return {name: getattr(owner, attribute) for name, attribute in names.items()}


def restore(owner: object, names: Names, record: Record) -> None:
    """The reverse of `record_of`."""
    vars(owner).update({attribute: record[name] for name, attribute in names.items()})


def require(condition: Any, what: str) -> None:
    """Refuse parts that do not fit together, before compiled code reads past the end of one."""
    if not condition:
        raise ValueError(f"{what} are inconsistent")

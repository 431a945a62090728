"""Errors that name the file, and the option as its user would write it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from geoknn.errors import GeoKNNError

_OPTION = re.compile(r"\b(coordinates|crs|decimal|encoding|layer)=('[^']*'|\([^)]*\)|None)")


@contextmanager
def blamed_on(file: str, prefix: str | None) -> Iterator[None]:
    """Name `file` in whatever goes wrong. With a `prefix`, reading options become its flags."""

    def as_flag(option: re.Match[str]) -> str:
        value = re.sub(r"[()']", "", option[2]).replace(", ", ",").replace("None", "none")
        return f"--{prefix}{option[1]} {option[2] if value in '.,' else value}"

    def fault(message: str) -> GeoKNNError:
        text = message if prefix is None else _OPTION.sub(as_flag, message)
        return GeoKNNError(f"{file}: {text}")

    try:
        yield
    except (MemoryError, Warning):
        raise
    except GeoKNNError as error:
        if str(error).startswith(f"{file}: "):
            raise
        raise fault(str(error)) from None
    except UnicodeError as error:
        raise fault("Its text cannot be decoded. Try encoding='cp1252'.") from error
    except Exception as error:  # each format's library fails in its own ways on a broken file
        reason = re.split(r"\n|\.;", str(error))[0][:200].rstrip(".")
        raise fault(f"It could not be read ({reason}). Check the file.") from error

"""Arrays in the compact form that `inflate` in assets/data.js reads."""

import json
import zlib
from base64 import b64encode
from typing import Any

import numpy as np

Json = dict[str, Any]

_MOST_PLAIN_TEXTS = 2_000


def packed_numbers(values: np.ndarray | None, step: float = 1) -> Json | None:
    """Numbers as multiples of `step`: the changes from one to the next, byte by byte, deflated."""
    if values is None:
        return None
    step = max(step, float(np.abs(values[np.isfinite(values)]).max(initial=0)) / 2**50)
    steps = np.round(np.ravel(values) / step)
    known = np.isfinite(steps)
    gap = steps[known].min() - 1 if known.any() else 0.0
    changes = np.diff(np.where(known, steps - gap, 0), prepend=0).astype(np.int64)
    folded = ((changes << 1) ^ (changes >> 63)).astype("<u8")
    width = max(1, -(-int(folded.max(initial=0)).bit_length() // 8))
    planes = folded.view(np.uint8).reshape(-1, 8).T[:width]
    return {"deflated": _deflated(planes.tobytes()), "width": width, "step": step, "gap": gap}


def packed_texts(texts: list[str] | None) -> Json | list[str] | None:
    """Texts as they are, or deflated if they are many."""
    if texts is None or len(texts) <= _MOST_PLAIN_TEXTS:
        return texts
    return {"deflated": _deflated(json.dumps(texts, separators=(",", ":")).encode())}


def _deflated(content: bytes) -> str:
    return b64encode(zlib.compress(content)).decode()

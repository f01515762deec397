"""Many texts as NumPy sees their bytes. A test of a byte or two costs a tenth of any of Arrow's string kernels."""

import numpy as np
import pyarrow as pa


class TextBytes:
    def __init__(self, texts: pa.Array) -> None:
        _, offsets, content = texts.buffers()
        kind = np.int64 if pa.types.is_large_string(texts.type) else np.int32
        edges = np.frombuffer(offsets, kind, len(texts) + 1, texts.offset * kind().itemsize)
        self.content = np.frombuffer(content or b"", np.uint8)[edges[0] : edges[-1]]
        self._edges = edges.astype(np.int64) - edges[0]
        self.lengths = np.diff(self._edges)

    def at(self, place: int) -> np.ndarray:
        """Each text's byte at this place, or 0 if it is too short. A negative place counts from the end."""
        if len(self.content) == 0:
            return np.zeros(len(self.lengths), np.uint8)
        origins, needed = (self._edges[:-1], place + 1) if place >= 0 else (self._edges[1:], -place)
        return self.content.take(origins + place, mode="clip") * (self.lengths >= needed)

    def count(self, marked: np.ndarray) -> np.ndarray:
        """For each text, how many of its bytes in `content` are marked. It is quickest where few are."""
        owners = np.searchsorted(self._edges[1:], np.flatnonzero(marked), "right")
        return np.bincount(owners, minlength=len(self.lengths))


def among(found: np.ndarray, characters: bytes) -> np.ndarray:
    """Whether each byte is one of these."""
    return np.logical_or.reduce([found == character for character in characters])

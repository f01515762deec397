"""What a path says of a file: whether it is hidden, which folders are partitions, and what a program made up."""

import re
from functools import lru_cache
from typing import NamedTuple

from datahub_joins.storage.extensions import split_extension

is_hidden = re.compile(r"(?:^|/)(?:\.(?!\.?/)|~\$|_[^/=]*(?:/|$)|_[^/]*$|node_modules/)|_\$folder\$$").search

_PARTITION = re.compile(r"(?:^|(?<=/))([^=/]+)=[^/]*/")
_CODEC = re.compile(r"[.-](?:snappy|gz|gzip|zstd|zst|lz4|lz4raw|zlib|br|brotli|deflate)$", re.IGNORECASE)
_UUID = r"[0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}"
_HEX = r"(?=\d*[a-f])[0-9a-f]{8,}"
_RANDOM = r"(?=[a-z\d]{10})[a-z]*(?:\d+[a-z]+){3,}\d*"
_HASH = re.compile(rf"(?<![a-z\d])(?:{_UUID}|{_HEX}|{_RANDOM})(?![a-z\d])", re.IGNORECASE)
# Beside a hash, a few letters between two numbers are the id of a query or a task.
_SHORT_ID = re.compile(r"(?<=\d[-_])[a-z\d]{5}(?=[-_]\0)")
_NUMBERS = re.compile(r"[\d\0]+(?:[-_.:+ TZ]+[\d\0]+)*")
_DIGITS = re.compile(r"\d+")
_TIME = re.compile(r"(?<!\d)(?:(?:19|20)\d\d(?:[-_:T ]?\d\d){0,5}|1\d{9}|1\d{12})(?!\d)")
_SPARK_PART = re.compile(r"part-(?:[rm]-)?(?:\d{5}(?!\d)|\0)").match
_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|(?:jan|febr)uary|march|april|june|july|august|[a-z]+[mo]ber"
_PERIOD = re.compile(rf"(?<!\d)((?:19|20)\d\d[-_/ ]?)(?:[qwh]\d\d?|{_MONTH})(?=/)", re.IGNORECASE)
_PUNCTUATION = "-_.+ ()"
# These say nothing of what a table holds, so parts that start with one are named by their folder.
_NAMELESS = ("", "part", "data", "chunk", "shard", "file", "batch", "run", "out", "output", "export", "raw")


class FileName(NamedTuple):
    """A file's name, with its counters, dates and hashes set apart from its words."""

    words: tuple[str, ...]
    """The text before, between and after them, which the parts of one table have in common."""
    numbers: tuple[str, ...]
    has_hash: bool
    time: str
    """The date or time in it, which the files of one export have in common."""

    @classmethod
    def of(cls, path: str) -> "FileName":
        stem = _CODEC.sub("", split_extension(path.rpartition("/")[2])[0])
        stem, hashes = _HASH.subn("\0", stem)
        stem = _SHORT_ID.sub("\0", stem) if hashes else stem
        words = ("part-", "") if _SPARK_PART(stem) else tuple(_NUMBERS.split(stem))
        time = _TIME.search(stem)
        return cls(words, tuple(_DIGITS.findall(stem)), bool(hashes), time[0] if time else "")

    @property
    def title(self) -> str:
        """The words that may name a table: `orders` of `orders_0_1_0` or `2024_orders`, none of `data_0`."""
        first = self.words[0] or (self.words[1] if len(self.words) == 2 and not self.has_hash else "")
        title = first.strip(_PUNCTUATION).removesuffix("-part").removesuffix("_part")
        return "" if title.lower().partition("-")[0] in _NAMELESS and len(self.words) > 1 else title

    @property
    def is_part(self) -> bool:
        """Whether it follows the convention of Hadoop and Spark, `part-*`, and adds no words of its own."""
        first, *rest = (word.strip(_PUNCTUATION) for word in self.words)
        return first == "part" and bool(rest) and not any(rest)

    @property
    def is_first_of_spark(self) -> bool:
        """Whether it is `part-00000`, which leaves no doubt that its folder is a table."""
        return self.is_part and self.numbers[:1] == ("00000",)

    @property
    def is_batch(self) -> bool:
        """Whether a folder is named by a date, a number or a hash. `shop1` and `v2` are a tenant and a version."""
        return self.has_hash or len("".join(self.numbers)) >= (6 if any(self.words) else 1)

    @property
    def is_generated(self) -> bool:
        """Whether a program named it. Programs use hashes and count from zero, and people do neither."""
        padded = any(len(number) > 2 and number.startswith("00") for number in self.numbers)
        from_zero = bool(self.numbers) and not int(self.numbers[-1])
        counted = padded or (from_zero and (len(self.numbers) > 1 or not self.title))
        return self.is_part or self.has_hash or (counted and not (self.time and self.title))


@lru_cache(maxsize=1024)
def folder_names(folder: str) -> tuple[FileName, ...]:
    """One for each step of a folder's path. After a year, a quarter, a week or a month's name counts as a number."""
    return tuple(map(FileName.of, _PERIOD.sub(r"\g<1>01", folder).split("/")[:-1]))


def above_batches(folder: str) -> str:
    """`orders/2024/01/10/` gives `orders/`: the folder above those named by a date, a number or a hash."""
    names = list(folder_names(folder))
    while names and names[-1].is_batch:
        names.pop()
    return "/".join([*folder.split("/")[: len(names)], ""])


def around_dates(folder: str) -> tuple[str, str] | None:
    """`raw/2024/01/10/crm/orders/` gives `raw/` and `crm/orders`. None if no folder is named by a date."""
    steps, names = folder.split("/")[:-1], folder_names(folder)
    first = next((at for at, name in enumerate(names) if name.is_batch and name.time), None)
    if first is None:
        return None
    below = [steps[at] for at in range(first, len(steps)) if not names[at].is_batch]
    return "/".join([*steps[:first], ""]), "/".join(below)


def above_partitions(path: str) -> str | None:
    """The folder that holds the path's first `key=value` folder."""
    partition = _PARTITION.search(path) if "=" in path else None
    return path[: partition.start()] if partition else None


def folders_below_partitions(path: str) -> tuple[str, ...]:
    """`orders` in `lake/region=eu/orders/part-0.csv`, which may be the name of a table."""
    below = _PARTITION.sub("", path[len(above_partitions(path) or "") : path.rfind("/") + 1])
    return tuple(above_batches(below).split("/")[:-1])


def without_partition_values(path: str) -> str:
    """For a message: a partition's value is a cell."""
    return _PARTITION.sub(r"\1=*/", path)

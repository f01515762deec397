"""Lakes made from a folder of open-data CSV files."""

import random
import shutil
from pathlib import Path


def in_drawn_order(source: Path) -> list[Path]:
    files = sorted(source.rglob("*.csv"))
    random.Random(0).shuffle(files)
    return files


def copy_files(source: Path, lake: Path, count: int, *, flat: bool = False) -> Path:
    """A seeded draw of files. Past the number that there are, the draw repeats in further folders."""
    files = in_drawn_order(source)
    for i in range(count):
        file = files[i % len(files)]
        parts = (f"set{i // len(files)}", *file.relative_to(source).parts)
        target = lake / "__".join(parts) if flat else lake.joinpath(*parts)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, target)
    return lake

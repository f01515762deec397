"""The way in: `python -m benchmarks GROUP NAME ...` runs one benchmark. Alone, it lists them all."""

import ast
import runpy
import sys
from pathlib import Path

GROUPS = ("joins", "queries", "search", "fuzzy", "reading", "speed", "training")


def _summary(file: Path) -> str:
    """Read without importing, since a benchmark may need a package that no other does."""
    docstring = ast.get_docstring(ast.parse(file.read_text(encoding="utf-8"))) or ""
    return " ".join(docstring.split("\n\n")[0].split())


def _files(group: str) -> list[Path]:
    return sorted((Path(__file__).parent / group).glob("[!_]*.py"))


def _listing() -> str:
    lines = [str(__doc__)]
    for group in GROUPS:
        lines.append(f"\n{group}: {_summary(Path(__file__).parent / group / '__init__.py')}")
        lines += [f"  {file.stem:<22} {_summary(file)}" for file in _files(group)]
    return "\n".join(lines)


def main() -> None:
    chosen = sys.argv[1:3]
    if chosen not in [[group, file.stem] for group in GROUPS for file in _files(group)]:
        print(_listing())
        sys.exit(0 if chosen in ([], ["--help"]) else f"\nThere is no benchmark `{' '.join(chosen)}`.")
    del sys.argv[1:3]
    runpy.run_module(f"benchmarks.{'.'.join(chosen)}", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    main()

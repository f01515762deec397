"""How often text that is not UTF-8 is decoded without one wrong character.

python -m benchmarks reading code_pages [FOLDER ...]

The text comes from Debian's iso-codes and coreutils packages: each country's regions, and the names of countries,
languages and currencies and program messages in each language. It is saved in the language's code pages, as tables
with 1, 3, 10 or 100 cells that are not ASCII. The UTF-8 files of each FOLDER are also saved again, in the first
code page that can hold them.
"""

import gettext
import json
import random
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import click

from datahub_joins.errors import UnreadableTable
from datahub_joins.lake import Access, table_at
from datahub_joins.lake.formats.streams import TextFile

CENTRAL = "pl_PL cs_CZ sk_SK hu_HU hr_HR sl_SI ro_RO"
LOCALES = {
    "cp1252": "fr_FR de_DE es_ES es_MX pt_PT pt_BR it_IT nl_BE sv_SE da_DK nb_NO fi_FI is_IS ca_AD",
    "cp1250": CENTRAL,
    "iso8859-2": CENTRAL,
    "cp1251": "ru_RU uk_UA bg_BG",
    "koi8-r": "ru_RU",
    "cp1253": "el_GR",
    "cp1254": "tr_TR",
    "cp1255": "he_IL",
    "cp1256": "ar_EG",
    "cp1257": "lt_LT lv_LV et_EE",
    "cp874": "th_TH",
    "gbk": "zh_CN",
    "cp950": "zh_TW",
    "cp932": "ja_JP",
    "euc-jp": "ja_JP",
    "cp949": "ko_KR",
}
SIZES = (1, 3, 10, 100)
FILES = "files"


def holds(encoding: str, text: str) -> bool:
    return text.encode(encoding, "replace").decode(encoding) == text


def word_lists(locale: str) -> Iterator[list[str]]:
    def standard(number: str) -> list[dict[str, str]]:
        return json.loads(Path(f"/usr/share/iso-codes/json/iso_{number}.json").read_bytes())[number]

    yield [region["name"] for region in standard("3166-2") if region["code"][:2] == locale[-2:]]
    for number in ("3166-1", "639-2", "4217"):
        translation = gettext.translation(f"iso_{number}", "/usr/share/locale", [locale], fallback=True)
        yield [translation.gettext(entry["name"]) for entry in standard(number)]
    if messages := gettext.find("coreutils", "/usr/share/locale", [locale]):
        lines = Path(messages).read_bytes().decode(errors="replace").split("\0")
        yield [line for line in lines if line.isprintable() and len(line) < 60]


def samples(folders: list[Path], seed: int) -> Iterator[tuple[str, int | str, str]]:
    """The encoding, the size and the text of each table."""
    draw = random.Random(seed)
    for encoding, locales in LOCALES.items():
        for words in (words for locale in locales.split() for words in word_lists(locale)):
            accented = [word for word in words if not word.isascii() and holds(encoding, word)]
            plain = [word for word in words if word.isascii()]
            for size in SIZES * 4 if accented else ():
                cells = draw.choices(accented, k=size) + draw.sample(plain, min(len(plain), 30))
                draw.shuffle(cells)
                rows = (f"K{n},{cell},{draw.random():.2f}\n" for n, cell in enumerate(cells))
                yield encoding, size, "id,name,amount\n" + "".join(rows)
    for path in sorted(path for folder in folders for path in folder.rglob("*.csv")):
        with path.open("rb") as file:
            text = b"".join(file.readlines(200_000)).decode("utf-8-sig", "replace")
        if not text.isascii() and (fit := next((each for each in LOCALES if holds(each, text)), None)):
            yield fit, FILES, text


def is_decoded(text: str, encoding: str, path: Path) -> bool:
    path.write_bytes(text.encode(encoding))
    (file,) = table_at(str(path)).files
    try:
        return b"".join(TextFile(file, Access()).blocks()).decode() == text
    except UnreadableTable:
        return False


@click.command(help=__doc__)
@click.argument("folders", nargs=-1, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--seed", default=0)
def main(folders: tuple[Path, ...], seed: int) -> None:
    results = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        for encoding, size, text in samples(list(folders), seed):
            results[encoding, size].append(is_decoded(text, encoding, Path(folder, "table.csv")))
    print(" " * 10, *(f"{size:>9}" for size in (*SIZES, FILES)))
    for encoding in LOCALES:
        row = (results[encoding, size] for size in (*SIZES, FILES))
        print(f"{encoding:10}", *(f"{sum(right)}/{len(right)}".rjust(9) for right in row))


if __name__ == "__main__":
    main()

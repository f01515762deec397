import bz2
import csv
import gzip
import io
import lzma
import random
import zipfile

import pyarrow as pa
import pytest

from datahub_joins.errors import UnreadableTable
from datahub_joins.lake.formats import streams
from tests.lake.reading import read, write

NAMES = ["id", "city", "amount"]
ROWS = [
    (str(n), city, f"{n}.5") for n, city in enumerate(["Zürich", "O’Neil €", "Málaga", "Oslo", "Peña"], 1)
]
HEADER = "id,city,amount\n"
BODY = "".join(",".join(row) + "\n" for row in ROWS)
CLEAN = HEADER + BODY


def zipped(data):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("t.csv", data)
    return buffer.getvalue()


FORMS = {
    "clean": (CLEAN, ""),
    "crlf": (CLEAN.replace("\n", "\r\n"), ""),
    "cr": (CLEAN.replace("\n", "\r"), ""),
    "mixed line ends": (CLEAN.replace("\n", "\r\n", 3), "clean copy"),
    "no final newline": (CLEAN[:-1], ""),
    "semicolons": (CLEAN.replace(",", ";"), ""),
    "tabs": (CLEAN.replace(",", "\t"), ""),
    "pipes": (CLEAN.replace(",", "|"), ""),
    "spaced": (CLEAN.replace(",", ", ").replace("Oslo", '"Oslo"'), "clean copy"),
    "padded header": (" id,city ,amount\n" + BODY, ""),
    "title": ("Sales\n\n" + CLEAN, "above the header: 2"),
    "padded title": ("Sales,,\n,,\n" + CLEAN, "above the header: 2"),
    "details": ("Exported:,2024-01-01\nBy:,ops\n" + CLEAN, "above the header: 2"),
    "comments": ("# made by a, b, c, d\n# x\n" + CLEAN, "above the header: 2"),
    "separator line": ("sep=;\n" + CLEAN.replace(",", ";"), "above the header: 1"),
    "group names": ("Where,,Money\n" + CLEAN, "above the header: 1"),
    "units": (HEADER + ",,EUR\n" + BODY, "units skipped below the header: 1"),
    "ruler": (HEADER + "--,----,------\n" + BODY, "skipped below the header: 1"),
    "title as wide as the table": ("Acme Ltd,Sales report,March 2024\n" + CLEAN, "above the header: 1"),
    "german total": (CLEAN + "Summe,,17.5\n", "below the data: 1"),
    "closing prose": (CLEAN + '\n"Sales"\n"Do not share, or copy"\n"Acme"\n', "below the data: 3"),
    "end-of-file mark": (CLEAN + "\x1a", "below the data: 1"),
    "empty lines": (CLEAN.replace("\n3", "\n\n3") + "\n", "empty rows skipped: 2"),
    "bare separators": (CLEAN + ",,\n,,\n", "empty rows skipped: 2"),
    "line of spaces": (CLEAN.replace("\n3", "\n  \n3"), "empty rows skipped: 1"),
    "total": (CLEAN + "Total,,17.5\n", "below the data: 1"),
    "sum": (CLEAN + "Sum,,17.5\n", "below the data: 1"),
    "footnote": (CLEAN + "\nSource: the ledger", "below the data: 1"),
    "padded footnote": (CLEAN + "Source: the ledger,,\n", "below the data: 1"),
    "header again": (CLEAN.replace("\n3", f"\n{HEADER}3"), "repeats of the header skipped: 1"),
    "separator after data rows": (HEADER + BODY.replace("\n", ",\n"), "clean copy"),
    "windows-1252": (CLEAN.encode("cp1252"), "decoded as windows-1252"),
    "excel's unicode text": (CLEAN.replace(",", "\t").encode("utf-16"), "decoded as utf-16"),
    "utf-16 big-endian": (("\ufeff" + CLEAN).encode("utf-16-be"), "decoded as utf-16"),
    "marked title": ("\ufeffSales\n" + CLEAN, "above the header: 1"),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_way_of_saving_gives_the_clean_rows(tmp_path, form):
    content, note = FORMS[form]
    result = read(write(tmp_path / "t.csv", content))
    assert (result.names, result.rows) == (NAMES, ROWS)
    assert note in result.notes if note else not result.notes


@pytest.mark.parametrize(
    ("extension", "compress", "copied"),
    [
        ("csv.gz", gzip.compress, False),
        ("csv.zst", lambda data: pa.compress(data, "zstd", asbytes=True), False),
        ("csv.bz2", bz2.compress, True),
        ("csv.xz", lzma.compress, True),
        ("csv.zip", zipped, True),
        ("csv", gzip.compress, True),
        ("csv.gz", bytes, True),
    ],
)
def test_compression(tmp_path, extension, compress, copied):
    packed = compress(CLEAN.encode())
    result = read(write(tmp_path / f"t.{extension}", packed))
    assert (result.rows, result.copied) == (ROWS, copied)
    with pytest.raises(UnreadableTable, match="truncated"):
        read(write(tmp_path / f"t.{extension}", packed[:-9]))


def test_sql_for_a_clean_file_is_short(tmp_path):
    relation = read(write(tmp_path / "it's.csv", CLEAN)).relation.replace("\n    ", " ")
    assert relation.startswith(f"read_csv('{tmp_path}/it''s.csv', header=true, all_varchar=true, delim=','")
    assert len(relation) < len(str(tmp_path)) + 120


@pytest.mark.parametrize(
    "cell", ["<meta charset=iso-8859-1>", "a\0", "\x1b[31mred", "+AGE-", "苟促", "\ufffd"]
)
def test_valid_utf_8_is_never_taken_for_anything_else(tmp_path, cell):
    assert read(write(tmp_path / "t.csv", f"id,text\n1,{cell}\n2,é\n")).rows == [("1", cell), ("2", "é")]


@pytest.mark.parametrize("repeats", [1, 30])
def test_few_accents_in_windows_1252(tmp_path, repeats):
    words = (
        "São € Café Müller Straße Ångström £12 naïve Peña Côte Curaçao 25° µg Åland Ísafjörður Øst É – ½ œuf"
    )
    for word in words.split():
        path = write(tmp_path / "t.csv", ("id,word\n" + f"1,{word}\n" * repeats).encode("cp1252"))
        assert read(path).rows[0] == ("1", word)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_first_accent_after_the_first_block(tmp_path, encoding):
    text = "id,name\n" + f"1,{'a' * 1000}\n" * 1100 + "2,Peña\n"
    assert read(write(tmp_path / "t.csv", text.encode(encoding))).rows[-1] == ("2", "Peña")


def test_a_stray_byte_in_utf_8_is_counted(tmp_path):
    result = read(write(tmp_path / "t.csv", CLEAN.encode() + b"6,a\x81b,1\n"))
    assert result.rows == [*ROWS, ("6", "a\ufffdb", "1")]
    assert "not valid utf-8, replaced: 1" in result.notes


@pytest.mark.parametrize(
    ("content", "names", "first"),
    [
        ('"","mpg"\n"1",21\n"2",22\n', ["field1", "mpg"], ("1", "21")),
        (",a,b\n0,x,1\n1,y,2\n", ["field1", "a", "b"], ("0", "x", "1")),
        ("mpg,cyl\nMazda,21,6\nFiat,32,4\n", ["field1", "mpg", "cyl"], ("Mazda", "21", "6")),
        ("country,1990,1991\nPeru,1.5,2\nChad,3,4\n", ["country", "1990", "1991"], ("Peru", "1.5", "2")),
        ("id,1,2\n7,1,2\n8,3,4\n", ["id", "1", "2"], ("7", "1", "2")),
        ("# of cars,town\n1,a\n2,b\n", ["# of cars", "town"], ("1", "a")),
        ("a,b\n#1,x\n#2,y\n", ["a", "b"], ("#1", "x")),
        ('"two\nlines",b\n1,2\n', ["two\nlines", "b"], ("1", "2")),
        ("name,note\nTotal,oil\n", ["name", "note"], ("Total", "oil")),
        ("Report, 2024\n\nid,name\n1,a\n2,b\n", ["id", "name"], ("1", "a")),
        ("Lakes,\n,\nName,Region\nArresø,Seeland\n", ["Name", "Region"], ("Arresø", "Seeland")),
        ("Our shops\n\nname\nNorth\nSouth\n", ["name"], ("North",)),
        ("Report, final\nid;place\n1;a, b\n2;c, d\n", ["id", "place"], ("1", "a, b")),
        ("Full name,Town\n\nAnn,Oslo\nBob,Lima\n", ["Full name", "Town"], ("Ann", "Oslo")),
        ("id,name\r\r\n1,a\r\r\n2,b\r\r\n", ["id", "name"], ("1", "a")),
        ("id,tags\n1,a;b;c\n2,d;e;f\n", ["id", "tags"], ("1", "a;b;c")),
        (
            "Report\nwho,,\ncountry,1990,1991\nPeru,1,2\nChad,3,4\n",
            ["country", "1990", "1991"],
            ("Peru", "1", "2"),
        ),
        ("Country codes,\ncode,name\nAF,Afghanistan\nAL,Albania\n", ["code", "name"], ("AF", "Afghanistan")),
        ("Staff list,By Jo\n,\nName,Team\nAnn,Red\nBob,Blue\n", ["Name", "Team"], ("Ann", "Red")),
        (
            "Winning team,Losing team\nA,B\nHull City,York City\nC,D\n",
            ["Winning team", "Losing team"],
            ("A", "B"),
        ),
        ("Our field,Means\nid,order id\nname,user name\nx,y\n", ["Our field", "Means"], ("id", "order id")),
        ("who,1/22/20,1/23/20\nAnn,5,6\nBob,7,8\n", ["who", "1/22/20", "1/23/20"], ("Ann", "5", "6")),
        (
            "ISO,Nation\nAFG,Afghanistan\nALB,Albania\nDZA,Algeria\n",
            ["ISO", "Nation"],
            ("AFG", "Afghanistan"),
        ),
        (
            "Home Club,Away Club\nA Fc,B Fc\nC Fc,D Fc\nE Fc,F Fc\n",
            ["Home Club", "Away Club"],
            ("A Fc", "B Fc"),
        ),
        ("Blocked Users\nAnn Berg\nBob Khan\nCy Rossi\n", ["Blocked Users"], ("Ann Berg",)),
        ("price\n1,5\n2,5\n", ["price"], ("1,5",)),
    ],
)
def test_unusual_headers(tmp_path, content, names, first):
    result = read(write(tmp_path / "t.csv", content))
    assert (result.names, result.rows[0]) == (names, first)


@pytest.mark.parametrize(
    "content",
    [
        "1,Ann\n2,Bob\n3,Cy\n",
        "ann@example.org,x\nbob@example.org,y\n",
        "C001,Ann\nC002,Bob\n",
        "2024-01-31,Ann\n2024-02-01,Bob\n",
        "Ann,north\nBob,north\nCy,north\n",
        "1999,Ann\n2000,Bob\n",
        "1999,Ann\n2000,Bob\n12,Cy\n",
        "7,Ann\n",
        "Ann Berg,Oslo\nBob Khan,Lyon\nCy Rossi,Rome\nDi Weber,Bonn\n",
        "AF,Afghanistan\nAL,Albania\nDZ,Algeria\nAD,Andorra\n",
        "Ann,+44 (0)20 7946 0958\nBob,+44 (0)20 7946 0111\n",
        "Ann,12 High Street\nBob,7 Mill Lane\n",
        "Ann,03-Mar-1980\nBob,04-Apr-1981\n",
        "INV-2024-001,Ann\nINV-2024-002,Bob\n",
        "ann@example.org,x\nnobody,y\ncy@example.org,z\n",
        "ann@example.org,many\nbob@example.org,6\ncy@example.org,7\n",
        "1,-\n2,6\n3,7\n",
    ],
)
def test_a_file_with_no_header_keeps_its_first_row(tmp_path, content):
    result = read(write(tmp_path / "t.csv", content))
    assert result.names == ["field1", "field2"]
    assert result.rows == [tuple(line.split(",")) for line in content.splitlines()]
    assert "no header" in result.notes


@pytest.mark.parametrize(
    ("line", "cell"),
    [('1,5" pipe', '5" pipe'), ('1,"a"b', '"a"b'), (r'1,"say \"hi\", then"', 'say "hi", then')],
)
def test_irregular_quotes(tmp_path, line, cell):
    assert read(write(tmp_path / "t.csv", f"id,text\n{line}\n2,x\n")).rows == [("1", cell), ("2", "x")]


def test_short_rows_are_filled_and_counted(tmp_path):
    result = read(write(tmp_path / "t.csv", "a,b,c\n1,2,3\n4,5\n6,7,8\n"))
    assert result.rows[1] == ("4", "5", None)
    assert "filled with nulls: 1" in result.notes


def test_a_row_is_empty_only_if_its_unread_cells_are_too(tmp_path):
    result = read(write(tmp_path / "t.csv", "a,b\n1,x\n,y\n,\n"), names=["a"])
    assert result.rows == [("1",), (None,)]


def test_a_cell_of_several_megabytes(tmp_path):
    cell = "a line, of text\n" * 200_000
    assert read(write(tmp_path / "t.csv", f'id,text\n1,"{cell}"\n2,b\n')).rows == [("1", cell), ("2", "b")]


@pytest.mark.parametrize("seed", range(120))
def test_random_tables_come_back_whatever_the_blocks(tmp_path, monkeypatch, seed):
    draw = random.Random(seed)
    separator, newline = draw.choice(",;\t|"), draw.choice(["\n", "\r\n", "\r"])
    pieces = ["a", "b", "1", " ", ",", ";", "\t", "|", '"', "'", "#", "\\", "é", "語", "\n", "\r\n"]
    names = [f"column_{letter}" for letter in "abcde"[: draw.randint(1, 5)]]
    alphabet = draw.sample(pieces, draw.randint(1, 8))
    rows = [["".join(draw.choices(alphabet, k=draw.randint(0, 5))) for _ in names] for _ in range(150)]
    rows[0] = ["first"] * len(names)
    text = io.StringIO()
    quoting = csv.QUOTE_ALL if len(names) == 1 or draw.random() < 0.3 else csv.QUOTE_MINIMAL
    writer = csv.writer(text, delimiter=separator, lineterminator="\r\n", quoting=quoting)
    lines = []
    for row in [names, *rows]:
        text.seek(0)
        text.truncate()
        writer.writerow(row)
        lines.append(text.getvalue()[:-2] + newline)
    if draw.random() < 0.5:
        monkeypatch.setattr(streams, "BLOCK_BYTES", draw.randrange(400, 600, 2))
    result = read(write(tmp_path / "t.csv", "".join(lines).encode(draw.choice(["utf-8", "utf-8", "utf-16"]))))
    assert result.names == names
    assert result.rows == [tuple(cell or None for cell in row) for row in rows if any(row)]

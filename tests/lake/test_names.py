"""Values must not pass for column names, and ordinary names must stay."""

import json
import random

import openpyxl
import pyarrow as pa
import pytest
from msgspec.structs import replace

from datahub_joins.errors import UnreadableTable
from datahub_joins.lake import find_tables, table_at
from datahub_joins.lake.file_source import FileSource
from datahub_joins.lake.formats.json_records import wrapped_rows
from tests.lake.reading import DATABASE, read, write

PEOPLE = ["Mira Tolvane", "Osk Brandry", "Lena Price", "Ravi Kuldeep"]
MAILS = ["mira@example.net", "osk.b@example.net", "lena_p@example.net", "ravi9@example.net"]
LOGINS = ["mtolvane", "obrandry", "jkowalski", "rkuldeep"]
KEYS = {
    "people": PEOPLE,
    "mails": MAILS,
    "logins": LOGINS,
    "numbered logins": ["sarah84", "emily7", "joshua91", "megan23"],
    "first names": ["alice", "bob", "carol", "dave"],
    "surnames": ["Tolvane", "Brandry", "Kowalski", "Nguyen"],
    "capitals": ["SMITH", "GARCIA", "KOWALSKI", "NGUYEN"],
    "cyrillic": ["Иванов", "Смирнова", "Кузнецов", "Попова"],
    "japanese": ["佐藤 花子", "鈴木 太郎", "高橋 健", "田中 美咲"],
    "accounts": ["48213", "48377", "51002", "51940"],
    "codes": ["CU-20417", "CU-20533", "CU-31002", "CU-31877"],
    "phones": ["+48 601 234 567", "+48 602 111 222", "+48 603 333 444", "+48 604 555 666"],
    "uuids": [f"{n}f2b8c1e-9a7d-4e21-b6c3-0d5e7f1a2b9c" for n in range(4)],
}


def assert_hidden(result, values):
    everything = repr((result.columns, result.notes, result.relation))
    assert [value for value in values if value in everything] == []


def lines(rows):
    return "".join(f"{json.dumps(row)}\n" for row in rows)


@pytest.mark.parametrize(
    "content",
    [
        "Mira Tolvane,078-05-1120,refused\nOsk Brandry,219-09-9999,41\nLena Price,457-55-5462,38\n",
        "Mira Tolvane,>90\nOsk Brandry,41\nLena Price,38\n",
        ",Mira Tolvane,5500005555555559\n7,Osk Brandry,5500005555550004\n8,Lena Price,5500005555551111\n",
        "Tolvane,SW1A 1AA\nBrandry,90210\nKuldeep,10115\n",
        "Mira,mira@example.net,gold\nOsk,,basic\nLena,,basic\n",
        "Tolvane,migraine,ibuprofen\nBrandry,eczema,cortisone\nKuldeep,anemia,iron\n",
        "Tolvane,migraine,ibuprofen\nBrandry,eczema,cortisone\n",
        "Tolvane,migraine,ibuprofen\n",
        "Mira Tolvane,Oslo\n",
        "mtolvane,admin\nobrandry,editor\nrkuldeep,viewer\n",
        "Иванов,Москва\nПетров,Казань\nСидоров,Омск\n",
        "佐藤,大阪\n鈴木,京都\n高橋,札幌\n",
        "محمد,القاهرة\nأحمد,دبي\nفاطمة,الرياض\n",
        *("\n".join(keys) + "\n" for keys in KEYS.values()),
    ],
)
def test_a_first_row_of_values_is_data(tmp_path, content):
    result = read(write(tmp_path / "t.csv", content))
    assert result.rows == [tuple(cell or None for cell in line.split(",")) for line in content.splitlines()]
    assert result.names == [f"field{n + 1}" for n in range(len(result.names))]


HEADED = [
    "Imię,Nazwisko,Miejscowość\nAnna,Nowak,Kraków\nPiotr,Wójcik,Gdańsk\nEwa,Mazur,Łódź\n",
    "nr_klienta,województwo,kwota\n1,śląskie,20\n2,lubelskie,30\n",
    "Müşteri No,Adı,Soyadı,İlçe,Tutar\n1,Ayşe,Yılmaz,Kadıköy,5\n2,Mehmet,Kaya,Çankaya,7\n",
    "顧客番号,氏名,都道府県,売上\n1,佐藤,大阪府,10\n2,鈴木,京都府,20\n",
    "氏名,住所,部署\n佐藤,大阪市,営業\n鈴木,京都市,経理\n高橋,札幌市,人事\n",
    "客户编号,姓名,城市,金额\n1,王伟,北京,10\n2,李娜,上海,20\n",
    "고객번호,이름,지역,매출\n1,김민준,서울,10\n2,이서연,부산,20\n",
    "الاسم,المدينة,المهنة\nمحمد,القاهرة,طبيب\nأحمد,دبي,مهندس\nفاطمة,الرياض,معلمة\n",
    "Фамилия,Город,Должность\nИванов,Москва,врач\nПетров,Казань,инженер\n",
    "Kunde,Ort,Umsatz,Menge\nMeier,Bonn,10,1\nSchulz,Kiel,20,2\n",
    "Asiakas,Kunta,Määrä,Hinta\nVirtanen,Espoo,1,5\nKorhonen,Oulu,2,6\n",
    "Cliente,Provincia,Importe\nGarcía,Soria,10\nLópez,Lugo,20\n",
    "MANDT,KUNNR,LAND1,NAME1,ORT01,PSTLZ\n100,0000001000,DE,Becker,Bonn,53111\n100,0000001001,FR,Roux,Lyon,69001\n",
    "VBELN,POSNR,MATNR,WERKS,LIFNR,BUKRS\n4001,10,M-01,1000,77,1000\n4002,20,M-02,1000,78,1000\n",
    "x1,x2,x3,y\n0.1,0.2,0.3,1\n0.4,0.5,0.6,0\n",
    "plateno,samplea,sampleb,samplec,sampled,samplee\n1,2,3,4,5,6\n2,3,4,5,6,7\n",
    "country,2019,2020,2021\nPeru,1.5,2,3\nChad,3,4,5\n",
    "shop,Jan,Feb,Mar,Apr,May,Jun\nA,1,2,3,4,5,6\nB,3,4,5,6,7,8\n",
    "surname,diagnosis,drug\nTolvane,migraine,ibuprofen\nBrandry,eczema,cortisone\n",
    "Account Owner,Office\nMira Tolvane,Oslo\nOsk Brandry,Lyon\nLena Price,Bonn\n",
    "Do you ever fly to work?,Which seat do you like best?\n" + "Yes,The window seat\n" * 4,
    "Home,Away\nBergen,Vigo\nGenoa,Leeds\nPiraeus,Bonn\nGraz,Turin\n",
    "Ship,Port\nHedda,Bergen\nAurelia,Genoa\nSanta Rosa,Vigo\nKalliope,Piraeus\n",
    "login\nmtolvane\nobrandry\n",
    "Col0\n" + "".join(sorted(f"r{number}\n" for number in range(1, 300, 7))),
    "order_id,customer_id\n",
]


@pytest.mark.parametrize("content", HEADED)
def test_ordinary_headers_keep_their_names(tmp_path, content):
    header, *rows = [line.split(",") for line in content.splitlines()]
    result = read(write(tmp_path / "t.csv", content))
    assert (result.names, len(result.rows)) == (header, len(rows))
    records = [{"id": 1, "detail": dict(zip(header, row, strict=True))} for row in rows]
    if len(header) > 1 and rows and not header[1].isdigit():
        assert read(write(tmp_path / "t.jsonl", lines(records))).names[1:] == [f"detail.{n}" for n in header]


def test_a_header_above_empty_columns_is_kept(tmp_path):
    header = ["rownames", *(f"vectors.{n}" for n in range(10, 30))]
    body = "".join(f"{n}{',' * 20}\n" for n in range(1, 6))
    assert read(write(tmp_path / "t.csv", ",".join(header) + "\n" + body)).names == header


def write_grid(path, header, rows):
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in (header, *rows):
            book.active.append(row)
        book.save(path)
        return path
    records = [dict(zip(header, row, strict=True)) for row in rows]
    text = "".join(",".join(map(str, row)) + "\n" for row in (header, *rows))
    return write(
        path, {".parquet": pa.Table.from_pylist(records), ".jsonl": lines(records), ".csv": text}[path.suffix]
    )


@pytest.mark.parametrize("format", ["csv", "xlsx", "parquet", "jsonl"])
@pytest.mark.parametrize("kind", KEYS)
def test_a_pivot_s_values_are_named_by_position(tmp_path, kind, format):
    rows = [[week, 1, 2, 3, 4] for week in (7, 8, 9)]
    result = read(write_grid(tmp_path / f"t.{format}", ["week", *KEYS[kind]], rows))
    assert_hidden(result, KEYS[kind])
    if kind in ("accounts", "phones") and format in ("csv", "xlsx"):  # Numbers over numbers are data.
        assert (result.names[0], len(result.rows)) == ("field1", 4)
        return
    assert result.names == ["week", "field2", "field3", "field4", "field5"]
    assert result.rows == [tuple(map(str, row)) for row in rows]
    assert "named by position: 4" in result.notes
    assert result.copied == (format in ("xlsx", "jsonl"))


@pytest.mark.parametrize("form", ["hours_{}", "{} (hours)", "{}_total", "Score: {}"])
@pytest.mark.parametrize("kind", ["people", "surnames"])
def test_a_pivot_s_people_are_withheld_beside_a_shared_word(tmp_path, kind, form):
    header = ["week", *map(form.format, KEYS[kind])]
    assert_hidden(read(write_grid(tmp_path / "t.parquet", header, [[7, 1, 2, 3, 4]])), KEYS[kind])


@pytest.mark.parametrize(
    ("sheets", "shown"),
    [
        (["Summary", *PEOPLE[:3]], ["Summary", "sheet2", "sheet3", "sheet4"]),
        (["Sheet2", MAILS[0], "NO9386011117947"], ["Sheet2", "sheet2_", "sheet3"]),
        *(
            (names, names)
            for names in (["Feuil1", "Tabelle2"], ["Jan", "Feb", "Mar"], ["Kunden", "Rechnungen"])
        ),
    ],
)
def test_a_sheet_that_is_named_for_a_person_is_named_by_position(tmp_path, sheets, shown):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for number, name in enumerate(sheets):
        sheet = book.create_sheet(name)
        sheet.append(["week", "hours"])
        sheet.append([7, number])
    book.save(tmp_path / "t.xlsx")
    tables = find_tables(str(tmp_path)).tables
    assert {table.name: read(table).rows for table in tables} == {
        f"t/{name}": [("7", str(number))] for number, name in enumerate(shown)
    }
    assert [name for name in sheets if name in repr(tables)] == [name for name in sheets if name in shown]


def test_a_file_that_is_named_for_its_partition_does_not_name_a_table(tmp_path):
    for mail in MAILS[:2]:
        write(tmp_path / f"t/user={mail}/visits.csv", "page,seconds\nhome,4\n")
        write(tmp_path / f"t/user={mail}/{mail}.csv", "plan,price\npro,9\n")
    assert {table.name: len(table.files) for table in find_tables(str(tmp_path)).tables} == {
        "t": 2,
        "t/visits": 2,
    }


def test_a_pivot_under_a_title_or_with_empty_rows(tmp_path):
    for top, end in (("Hours\n\n", ""), ("", ",,,,\n")):
        result = read(write(tmp_path / "t.csv", f"{top}week,{','.join(MAILS)}\n7,1,2,3,4\n8,1,2,3,4\n{end}"))
        assert len(result.rows) == 2
        assert_hidden(result, MAILS)


def test_a_pivot_s_parts_are_merged_by_their_own_names(tmp_path):
    write(tmp_path / "part-0.parquet", {"week": [1], MAILS[0]: [5], MAILS[1]: [6]})
    write(tmp_path / "part-1.parquet", {"week": [2], MAILS[1]: [7], MAILS[0]: [8]})
    result = read(tmp_path)
    assert result.rows == [("1", "5", "6"), ("2", "8", "7")]
    assert_hidden(result, MAILS)


def test_sql_for_a_sampled_pivot_runs(tmp_path):
    for day in (1, 2):
        write(tmp_path / f"day={day}/f.parquet", {"week": [day], MAILS[0]: [5]})
    table = table_at(str(tmp_path))
    relation = FileSource().open(table, most_bytes=1).relation
    assert DATABASE.sql(f"SELECT sum(field2), max(day) FROM {relation}").fetchall() == [(10, "2")]
    assert MAILS[0] not in relation


def test_a_struct_s_fields_and_a_partition_s_key(tmp_path):
    write(tmp_path / f"{MAILS[0]}=1/f.parquet", {"id": [1], "rights": [{MAILS[1]: {"level": 3}}]})
    result = read(tmp_path)
    assert (result.names, result.rows) == (["id", "field2", "field3"], [("1", "3", "1")])
    assert_hidden(result, MAILS)


def test_a_position_s_name_that_is_taken(tmp_path):
    result = read(write(tmp_path / "t.parquet", {MAILS[0]: [1], "field1": [2]}))
    assert (result.names, result.rows) == (["field1_", "field1"], [("1", "2")])


def test_a_name_that_the_catalog_shows_is_shown(tmp_path):
    table = table_at(str(write_grid(tmp_path / "t.csv", ["week", *PEOPLE], [[7, 1, 2, 3, 4]])))
    result = read(replace(table, public_names=(PEOPLE[1].lower(),)))
    assert result.names == ["week", "field2", PEOPLE[1], "field4", "field5"]


def test_the_catalog_s_names_settle_a_doubt_but_do_not_make_a_header_of_data(tmp_path):
    def names(content):
        table = table_at(str(write(tmp_path / "t.csv", content)))
        return read(replace(table, public_names=tuple(content.partition("\n")[0].split(",")))).names

    assert names("Won by,Lost by\nA,B\nHull City,York City\nC,D\n") == ["Won by", "Lost by"]
    assert names("".join(f"{a},{b}\n" for a, b in zip(PEOPLE, MAILS, strict=True))) == ["field1", "field2"]


def test_the_table_s_encoding_is_used(tmp_path):
    table = table_at(str(write(tmp_path / "t.csv", "id,city\n1,Уфа\n".encode("cp1251"))))
    assert read(replace(table, encoding="cp1251")).rows == [("1", "Уфа")]


MAP_KEYS = KEYS | {"days": [f"2024-03-0{n}" for n in range(1, 5)], "counters": list("1234")}


@pytest.mark.parametrize("kind", MAP_KEYS)
@pytest.mark.parametrize("each", [1, 4])
def test_a_nested_map_is_left_out(tmp_path, kind, each):
    keys = MAP_KEYS[kind] * 2
    rows = [{"id": n, "at": {"city": "Oslo", "seen": dict.fromkeys(keys[n : n + each], 1)}} for n in range(4)]
    result = read(write(tmp_path / "t.jsonl", lines(rows)))
    assert (result.names, len(result.rows), result.copied) == (["id", "at.city"], 4, False)
    assert "list or map columns left out: 1" in result.notes


def test_keys_that_come_and_go_are_data_even_when_they_are_plain_words(tmp_path):
    words = ["migraine", "eczema", "anemia", "gout", "asthma", "lupus"]
    result = read(write(tmp_path / "t.jsonl", lines({"id": 1, "since": {word: 2020}} for word in words)))
    assert result.names == ["id"]


@pytest.mark.parametrize("kind", MAP_KEYS)
@pytest.mark.parametrize("form", ["object", "wrapped", "lines", "columns"])
def test_records_keyed_by_id_are_rows(tmp_path, kind, form):
    keys = MAP_KEYS[kind]
    records = {key: {"plan": "pro", "age": n} for n, key in enumerate(keys)}
    content = {
        "object": json.dumps(records),
        "wrapped": json.dumps({"version": 2, "users": records}),
        "lines": lines({key: record} for key, record in records.items()),
        "columns": json.dumps({name: {key: records[key][name] for key in keys} for name in ("plan", "age")}),
    }[form]
    result = read(write(tmp_path / "t.json", content))
    numbered = form == "columns" and keys[0].isdigit()  # pandas's row numbers are no column.
    assert result.names == ["key", "plan", "age"][numbered:]
    assert result.rows == [(key, "pro", str(n))[numbered:] for n, key in enumerate(keys)]


def test_maps_with_more_keys_than_a_table_may_have_columns(tmp_path):
    mails = [f"user{n}@example.net" for n in range(21_000)]
    nested = read(write(tmp_path / "a.jsonl", lines({"id": 1, "to": {mail: {"n": 1}}} for mail in mails)))
    assert nested.names == ["id"]
    flat = read(write(tmp_path / "b.jsonl", lines([dict.fromkeys(mails, "pro")])))
    assert (flat.names, flat.rows) == (["key", "value"], [(mail, "pro") for mail in mails])


def test_settings_have_no_rows():
    assert wrapped_rows({"debug": True, "retries": 3}) is None
    assert wrapped_rows({"database": {"host": "a", "port": 1}, "logging": {"level": "info"}}) is None


@pytest.mark.parametrize("seed", range(30))
def test_no_odd_cell_makes_a_header_of_a_row_of_values(tmp_path, seed):
    draw = random.Random(seed)
    columns = [KEYS[kind] for kind in draw.sample(sorted(KEYS), draw.randint(2, 4))]
    odd = draw.choice(["", "<18", "pending", "n/a", "twelve", "B7", "see note", "Total"])
    columns.insert(draw.randint(0, len(columns)), [odd, "31", "47", "52"])
    rows = list(zip(*columns, strict=True))
    result = read(write(tmp_path / "t.csv", "".join(",".join(row) + "\n" for row in rows)))
    assert result.rows == [tuple(cell or None for cell in row) for row in rows]


def test_the_words_of_a_file_s_name_settle_a_doubt(tmp_path):
    body = "Ana Ruiz,Tormenta\nOsk Brandry,Halcyon\nLena Price,Blue Hour\nRavi Kuldeep,Monsoon\n"
    assert read(write(tmp_path / "singers_songs.csv", f"Singer,Song\n{body}")).names == ["Singer", "Song"]
    assert read(write(tmp_path / "ana_ruiz.csv", body)).names == ["field1", "field2"]


def test_an_error_does_not_name_a_part_by_its_partition_s_value(tmp_path):
    write(tmp_path / f"user={MAILS[0]}/{MAILS[0]}.parquet", b"damaged")
    with pytest.raises(UnreadableTable, match=r"^\*\.parquet: it is truncated"):
        read(tmp_path)

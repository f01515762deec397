import pytest

from tests.lake.reading import read, write

CZECH = "Plzeň,České Budějovice,Ústí nad Labem,Havířov,Děčín,Přerov,Třebíč,Kroměříž,Šumperk,Žďár"
RUSSIAN = "Москва,Казань,Новосибирск,Самара"


def table(places):
    return "code,place\n" + "".join(f"P{n},{place}\n" for n, place in enumerate(places.split(",")))


@pytest.mark.parametrize(
    ("encoding", "places"),
    [
        ("windows-1250", CZECH),
        ("iso8859-2", CZECH),
        ("windows-1251", RUSSIAN),
        ("koi8-r", RUSSIAN),
        ("windows-1252", "André,Günther,Eugène,Niño,Søren,João"),
        ("windows-1252", "à la carte,Oslo"),
        ("windows-1252", "CÔTE,RÉUNION"),
        ("windows-1253", "Αθήνα,Θεσσαλονίκη,Πάτρα,Ηράκλειο"),
        ("windows-1254", "İstanbul,Eskişehir,Diyarbakır,Muğla,Şanlıurfa"),
        ("windows-1255", "ירושלים,חיפה,באר שבע,נתניה"),
        ("windows-1256", "القاهرة,الإسكندرية,الجيزة,أسوان"),
        ("windows-1257", "Rīga,Liepāja,Jūrmala,Rēzekne,Cēsis"),
        ("cp932", "東京都,さいたま市,名古屋市,つくば市"),
        ("cp949", "서울특별시,부산광역시,경기도,강원도"),
    ],
)
def test_code_pages_are_guessed_and_the_guess_is_named(tmp_path, encoding, places):
    result = read(write(tmp_path / "t.csv", table(places).encode(encoding)))
    assert [place for _, place in result.rows] == places.split(",")
    assert f"decoded as {encoding} (a guess, which --encoding" in result.notes


def test_accents_are_found_among_many_plain_rows(tmp_path):
    places = ",".join(["Springfield"] * 5000 + [CZECH])
    assert read(write(tmp_path / "t.csv", table(places).encode("cp1250"))).rows[-1][1] == "Žďár"


def test_one_western_byte_does_not_garble_a_utf_8_file(tmp_path):
    result = read(write(tmp_path / "t.csv", table(CZECH).encode() + b"P99,Caf\xe9\n"))
    assert [result.rows[0][1], result.rows[-1][1]] == ["Plzeň", "Caf\ufffd"]

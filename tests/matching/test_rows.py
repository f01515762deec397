import random
import string
import tracemalloc

import pytest

from datahub_joins.matching.row_matcher import RowMatcher
from datahub_joins.models.loading import Models
from datahub_joins.train.matcher_examples import mistype
from tests.matching.lakes import ALIKE, OURS, RESPELLED, THEIRS, matched

SAME = [
    ("São Paulo", "Sao Paulo"),
    ("U.S.A.", "USA"),
    ("AT&T Inc.", "AT and T Inc"),
    ("INV-1001", "inv 1001"),
    ("Birmingam", "Birmingham"),
    ("Frnace", "France"),
    ("Smith, Jonathan", "Jonathan Smith"),
    ("Acme Widgets Ltd", "Acme Widgets"),
    ("Dept. of Agriculture", "Department of Agriculture"),
    ("Санкт-Петербург", "Санкт Петербург"),
]
DIFFERENT = [
    ("INV-1001", "INV-1002"),
    ("INV-1001", "INW-1001"),
    ("INV-1001", "INV-1001-2"),
    ("Invoice 1001", "Invoice 1002"),
    ("1-23", "12-3"),
    ("1.5", "15"),
    ("-5", "5"),
    ("level -5", "level 5"),
    ("007", "7"),
    ("2020-03-01", "2020-01-03"),
    ("5 March 2020", "5 May 2020"),
    ("Room 12 floor 3", "Room 3 floor 12"),
    ("Austria", "Australia"),
    ("Niger", "Nigeria"),
    ("Bank of Niger", "Bank of Nigeria"),
    ("Work Shirt XL", "Work Shirt XXL"),
    ("Alkaline Battery AA", "Alkaline Battery AAA"),
    ("Iran", "Iraq"),
    ("Iceland", "Ireland"),
    ("Gambia", "Zambia"),
    ("Slovakia", "Slovenia"),
    ("UK", "Ukraine"),
    ("UK", "United States"),
    ("EEA", "European Union"),
    ("AUS", "AUT"),
    ("North Korea", "South Korea"),
    ("Virginia", "West Virginia"),
    ("Men's singles final", "Women's singles final"),
    ("New York Mets", "New York Jets"),
    ("Henry VII", "Henry VIII"),
    ("Block A", "Block B"),
    ("C++", "C#"),
    ("BBB-", "BBB"),
    ("A+", "A-"),
    ("Portland, OR", "Portland, ME"),
    ("jon.smith@example.com", "john.smith@example.com"),
    ("张伟", "章伟"),
]


@pytest.mark.parametrize("beside", [[], ALIKE[:15]], ids=["alone", "among equal values"])
def test_other_spellings_match_and_other_things_do_not(matcher, beside):
    def meet(a, b):
        return matched(matcher, [a, *beside], [b, *beside]).get(a.lower()) == b.lower()

    assert [pair for pair in SAME if not meet(*pair)] == []
    assert [(a, b) for a, b in DIFFERENT if meet(a, b) or meet(b, a)] == []


def test_two_lists_of_countries(matcher):
    expected = {
        a.lower(): b.lower() for a, b in {**dict(zip(ALIKE, ALIKE, strict=True)), **RESPELLED}.items()
    }
    assert matched(matcher, OURS, THEIRS) == expected


def test_every_cell_must_agree(matcher):
    left = [
        ("United States", "Birmingham"),
        ("Spain", "Madrid"),
        ("Chile", "Santiago"),
        ("Spain", "Santiago"),
    ]
    right = [("USA", "Birmingam"), ("UK", "Birmingham"), ("Spain", "Madrid"), ("Chile", "Santiago")]
    assert matched(matcher, left, right) == {
        "united states | birmingham": "usa | birmingam",
        "spain | madrid": "spain | madrid",
        "chile | santiago": "chile | santiago",
    }
    assert matched(matcher, left[:1], right[1:]) == {}


def test_a_long_cell_does_not_carry_a_wrong_one(matcher):
    title = "International Convention for the Safety of Life at Sea"
    assert (
        matched(matcher, [(title, "1974"), (title, "Austria")], [(title, "1975"), (title, "Australia")]) == {}
    )


def test_it_abstains_between_two_partners(matcher):
    assert matched(matcher, ["Springfeld"], ["Springfield", "Springfold"]) == {}
    assert matched(matcher, ["France, Spain"], ["France", "Spain", "Kenya"]) == {}


def test_the_encoder_adds_what_spelling_cannot_show(shipped_encoder):
    russian = "Франция Германия Испания Португалия Канада Мексика Бразилия Аргентина Япония Таиланд".split()
    right = dict(zip(map(str.lower, russian), map(str.lower, ALIKE), strict=False))
    found = matched(RowMatcher(Models.load(), shipped_encoder), russian, ALIKE)
    assert len(found) >= 7 and found.items() <= right.items()
    assert matched(RowMatcher(Models.load()), russian, ALIKE) == {}


def test_nothing_is_embedded_when_rules_settle_every_row():
    class Unwanted:
        def embed(self, texts):
            raise AssertionError(texts)

    found = matched(
        RowMatcher(Models.load(), Unwanted()), ["Germny", "FRANCE", "A-17"], ["Germany", "France", "A-18"]
    )
    assert found == {"germny": "germany", "france": "france"}


@pytest.mark.parametrize("seed", range(5))
def test_codes_never_match_loosely(seed):
    rng = random.Random(seed)
    shape = rng.choice(["AA-9999", "9999A99", "order 9999", "AAAAAA", "99.99"])
    fill = {"A": string.ascii_lowercase, "9": string.digits}
    codes = ["".join(rng.choice(fill.get(char, char)) for char in shape) for _ in range(150)]
    near = [code[:-1] + rng.choice(fill[shape[-1]]) for code in codes]
    assert matched(RowMatcher(Models.load()), near, codes) == {code: code for code in set(near) & set(codes)}


def test_long_lists_need_no_matrix():
    rng = random.Random(0)
    words = ["".join(rng.choices(string.ascii_lowercase, k=7)) for _ in range(3000)]
    names = list({" ".join(rng.sample(words, 3)) for _ in range(12_000)})
    typed = {" ".join([mistype(name[:7], rng), name[8:]]): name for name in names[:2000]}
    typed |= {f"{name} ltd": name for name in names[2000:2300]}
    tracemalloc.start()
    found = matched(RowMatcher(Models.load()), [*typed, *names[2300:]], names)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sum(found.get(spelling) == name for spelling, name in typed.items()) > 0.98 * len(typed)
    assert peak < 2 * len(names) ** 2


@pytest.mark.parametrize("seed", range(5))
def test_odd_text_is_matched_to_itself_and_breaks_nothing(seed):
    rng = random.Random(seed)
    alphabet = "ab é́ß1-.,()&'\0\n|😀中−"
    left, right = (
        ["".join(rng.choices(alphabet, k=rng.choice((1, 2, 6, 400)))) for _ in range(60)] for _ in "lr"
    )
    found = matched(RowMatcher(Models.load()), left, right + left[:10])
    assert all(found[value] == value for value in left[:10])

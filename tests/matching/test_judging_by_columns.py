"""The same pair of values is a match in one pair of tables, and two things in another."""

import random
from itertools import pairwise

import pytest

from datahub_joins.api import JoinFinder
from datahub_joins.matching.lookups import Lookup, through_lookups
from datahub_joins.matching.name_lists import match_lists
from datahub_joins.matching.row_matcher import KeySet, Match, RowMatcher
from datahub_joins.models.loading import Models
from datahub_joins.records.specs import Key
from tests.matching.lakes import ALIKE, OURS, THEIRS, matched, write

STATES = (
    "Ohio Iowa Kansas Oregon Utah Florida Arizona Idaho Montana Texas Nevada Vermont Maine Alaska".split()
)
SISTERS = "Maria Paula Daniela Antonia Roberta Claudia Julia Silvia Carla Gabriela".split()
OTHERS = (
    "Henrik Ursula Tobias Wanda Igor Beatrix Quentin Xenia Lothar Yvonne Kasimir Odile Gustav Nadia".split()
)


def with_surnames(given, seed):
    rng = random.Random(seed)
    syllables = [a + b for a in "bdklmnrstv" for b in "aeiou"]
    return [f"{name} {''.join(rng.choices(syllables, k=3))}n" for name in given]


def loosely(matcher, left, right):
    return {a: b for a, b in matched(matcher, left, right).items() if a != b}


@pytest.mark.parametrize("names, word", [(STATES, "State"), (ALIKE, "Airways"), (STATES, "Valley")])
def test_a_word_after_every_name_is_a_habit_and_after_some_makes_other_things(matcher, names, word):
    longer = [f"{name} {word}" for name in names]
    assert loosely(matcher, longer, names) == {
        a.lower(): b.lower() for a, b in zip(longer, names, strict=True)
    }
    assert loosely(matcher, longer[::2] + names[1::2], names) == {}
    assert loosely(matcher, longer[:1] + names[1:], names) == {}


@pytest.mark.parametrize("brothers", [1, len(SISTERS)])
def test_another_ending_is_no_typo(matcher, brothers):
    sisters, others = with_surnames(SISTERS, 0), with_surnames(OTHERS, 1)
    billed = [name.replace("a ", "o ") for name in sisters[:brothers]]
    mistyped = others[6].replace("Quentin", "Quenttin")
    found = loosely(matcher, [*billed, mistyped, *others[:6], *others[7:]], sisters + others)
    assert found == {mistyped.lower(): others[6].lower()}


@pytest.mark.parametrize(
    "habit",
    [lambda name: name.replace(" ", f" {name[2].upper()}. "), lambda name: f"{name} Consulting"],
    ids=["an initial", "a word"],
)
def test_a_habit_does_not_hide_another_ending(matcher, habit):
    sisters, others = with_surnames(SISTERS[:2], 0), with_surnames(OTHERS * 3, 1)
    billed = [name.replace("a ", "o ") for name in sisters]
    found = loosely(matcher, map(habit, billed + others), sisters + others)
    assert found == {habit(name).lower(): name.lower() for name in others}


def test_a_habit_does_not_hide_another_word(matcher):
    left = [f"{name} State Univ." for name in STATES[:2]] + [f"{name} Univ." for name in STATES[2:]]
    found = loosely(matcher, left, [f"{name} University" for name in STATES])
    assert found == {f"{name} univ.".lower(): f"{name} university".lower() for name in STATES[2:]}


@pytest.mark.parametrize("form", ["{number} - {name}", "{name} #{number}"])
def test_a_number_beside_every_name_is_a_habit(matcher, form):
    names = with_surnames(OTHERS + SISTERS, 5)
    left = [form.format(name=name, number=40_017 + 13 * at) for at, name in enumerate(names)]
    assert loosely(matcher, left, names) == {a.lower(): b.lower() for a, b in zip(left, names, strict=True)}


def listed(left, right):
    ours, theirs = (KeySet((name.lower(),) for name in side) for side in (left, right))
    return match_lists(ours, theirs, 0, RowMatcher(Models.load()))


@pytest.mark.parametrize("second", ["{} Corporation", "{} Corp.", "{}"])
def test_a_list_may_hold_each_name_in_two_spellings(second):
    firms = with_surnames(OTHERS + SISTERS, 3)
    left = [form.format(name) for name in firms for form in ("{} Corp", second)]
    assert listed(left, [f"{name} Corporation" for name in firms]).match_rate == 1


def test_a_surname_before_a_comma_is_no_mere_mention():
    people = with_surnames(OTHERS + SISTERS, 4)
    assert listed([", ".join(name.split()[::-1]) for name in people], people).match_rate == 1


@pytest.mark.parametrize("ours, theirs", [(ALIKE, ALIKE), (OURS, THEIRS)], ids=["spelled alike", "respelled"])
@pytest.mark.parametrize(
    "left, right",
    [
        ("Prussia", ["Russia"]),
        ("American", ["American Samoa", "Samoa"]),
        ("Equatorial", ["Equatorial Guinea", "Guinea"]),
        ("Northern Cyprus", ["Northern Ireland", "Ireland"]),
    ],
)
def test_leftovers_that_resemble_each_other_stay_apart(matcher, ours, theirs, left, right):
    assert left.lower() not in matched(matcher, [*ours, left], [*theirs, *right])


@pytest.mark.parametrize("same_birthday", [True, False])
def test_a_column_that_agrees_on_the_sure_pairs_settles_a_typo(tmp_path, same_birthday):
    people = with_surnames(OTHERS + SISTERS, 2)
    rows = [(name, f"19{50 + at}-03-{at + 1:02}") for at, name in enumerate(people)]
    mistyped = people[6].replace("Quentin", "Quenttin"), rows[6][1] if same_birthday else "2001-01-01"
    visits = write(tmp_path / "visits.csv", ["patient", "born"], [mistyped, *rows[:6], *rows[7:]])
    patients = write(tmp_path / "patients.csv", ["name", "birth_date"], rows)
    found = JoinFinder(tmp_path / "store", semantic=False).match(visits, patients, "patient", "name")
    assert [row.right_row for row in found if row.left_row == 0] == ([6] if same_birthday else [])


def looked_up(spellings, left, right, guesses=()):
    matches = {(name,): Match((name,), 1.0) for name in left if name in right}
    matches |= {(a,): Match((b,), 0.9) for a, b in guesses}
    lookup = Lookup(Key("names", ("ours", "theirs")), {(a,): b for a, b in spellings.items()})
    found, _ = through_lookups([lookup], matches, *(KeySet(zip(side)) for side in (left, right)), 0)
    return {a: b for (a,), ((b,), _) in found.items() if a != b}


def test_a_table_of_both_spellings_adds_pairs_and_overrules_guesses():
    spellings = {name: name for name in ALIKE} | {
        "Burma": "Myanmar",
        "Congo": "Congo, Rep.",
        "Zaire": "Congo, DR",
    }
    left, right = [*ALIKE, "Burma", "Congo"], [*ALIKE, "Myanmar", "Congo, DR"]
    assert looked_up(spellings, left, right, [("Congo", "Congo, DR")]) == {"Burma": "Myanmar"}


def test_a_table_of_rivals_or_of_owners_lists_no_spellings():
    left, right = [*ALIKE, "Burma", "Martinique"], [*ALIKE, "Myanmar"]
    rivals = dict(pairwise(ALIKE)) | {"Burma": "Myanmar"}
    assert looked_up(rivals, left, right) == {}
    assert looked_up({name: name for name in ALIKE} | {"Martinique": "France"}, left, right) == {}


def test_a_table_that_lists_several_names_for_one_only_confirms_a_guess():
    owners = {name: name for name in ALIKE} | {"Cisco": "Cisco Inc", "Splunk": "Cisco Inc"}
    right = [*ALIKE, "Cisco Inc"]
    assert looked_up(owners, [*ALIKE, "Splunk"], right) == {}
    found = looked_up(owners, [*ALIKE, "Splunk", "Cisco"], right, [("Cisco", "Cisco Inc")])
    assert found == {"Cisco": "Cisco Inc"}

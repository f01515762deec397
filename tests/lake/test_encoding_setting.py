import json

import pytest
from click.testing import CliRunner

from datahub_joins.api import JoinFinder, JoinsError
from datahub_joins.cli.commands.match import match
from datahub_joins.cli.commands.profile import profile
from datahub_joins.cli.commands.search import search
from tests.lake.reading import write

# In Windows-1252 these bytes are as good: Crème and Isère.
AMBIGUOUS = "1,Crčme\n2,Isčre\n"


@pytest.fixture
def lake(tmp_path):
    for name, encoding in {"cz/a": "cp1250", "cz/b": "utf-8", "cz/c": "utf-16", "fr/d": "cp1250"}.items():
        write(tmp_path / "lake" / f"{name}.csv", f"{name[-1]},place\n{AMBIGUOUS}".encode(encoding))
    return tmp_path / "lake"


def decodings(lake, *options):
    arguments = [str(lake), "--store", str(lake.parent / "store"), "--format", "json", *options]
    tables = json.loads(CliRunner().invoke(profile, arguments).stdout)["tables"]
    notes = ((each["table"], note) for each in tables for note in each["notes"])
    return {name: note.split()[3].rstrip(":") for name, note in notes if note.startswith("files decoded as")}


def test_the_setting_is_for_text_that_is_not_unicode_and_a_change_profiles_again(lake):
    guessed = {"cz/a": "windows-1252", "cz/c": "utf-16le", "fr/d": "windows-1252"}
    assert decodings(lake) == guessed
    assert decodings(lake, "--encoding", "cz/*=CP1250") == guessed | {"cz/a": "windows-1250"}
    both = decodings(lake, "--encoding", "latin2", "--encoding", "cz/*=cp1250")
    assert both == guessed | {"cz/a": "windows-1250", "fr/d": "iso8859-2"}
    assert decodings(lake) == guessed


def test_match_takes_the_setting(lake):
    files = [str(lake / "cz/a.csv"), str(lake / "cz/b.csv")]
    options = ["--left-on", "place", "--right-on", "place", "--no-semantic", "--format", "json"]
    rows = json.loads(CliRunner().invoke(match, [*files, *options, "--encoding", "cp1250"]).stdout)
    assert [(row["left"], row["score"]) for row in rows] == [(["Crčme"], 1), (["Isčre"], 1)]


@pytest.mark.parametrize("name", ["polish", "hex", "idna", "utf-16", ""])
def test_an_unknown_encoding_is_a_usage_error(lake, name):
    store = lake.parent / "store"
    result = CliRunner().invoke(profile, [str(lake), "--store", str(store), "--encoding", f"cz/*={name}"])
    assert result.exit_code == 2 and repr(name) in result.output
    with pytest.raises(JoinsError, match=repr(name)):
        JoinFinder(store, encoding=name).profile(lake)


def test_search_takes_the_setting_for_a_file_outside_the_lake(tmp_path):
    text = "place\n" + "".join(f"Crčme {letter}\n" for letter in "abcdefghijklmnop")
    write(tmp_path / "lake/places.csv", text)
    JoinFinder(tmp_path / "store").profile(tmp_path / "lake")
    outside = write(tmp_path / "mine.csv", text.encode("cp1250"))
    arguments = [str(outside), "--on", "place", "--method", "exact", "--store", str(tmp_path / "store")]
    assert "No other table" in CliRunner().invoke(search, arguments).stderr
    assert "places" in CliRunner().invoke(search, [*arguments, "--encoding", "cp1250"]).stdout

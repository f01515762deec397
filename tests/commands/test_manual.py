"""The manual's commands, run as written. `test_api.py` runs its Python."""

import doctest
import json
import re
import shlex
import shutil

import pytest

from datahub_joins import JoinFinder
from datahub_joins.cli import main
from tests.catalog.conftest import gms  # noqa: F401
from tests.catalog.gms import TOKEN
from tests.catalog.shop import Site, invoke
from tests.report.lakes import EXAMPLE, ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8").replace("\\\n", "")
    return re.findall(rf"^```(?:{language})\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def arguments_of(line):
    return shlex.split(line.partition(" > ")[0], comments=True)[1:]


def id_of(left, right):
    (join,) = (join for join in JoinFinder().joins(left) if join.right.table == right)
    return join.id


@pytest.fixture
def clone(tmp_path, monkeypatch):
    shutil.copytree(EXAMPLE, tmp_path / "examples/lake")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def assert_sessions_print_what_they_show(page):
    _, *examples = re.split(r"^\$ ", "".join(blocks(page, "console")), flags=re.MULTILINE)
    assert examples
    for example in examples:
        line, _, shown = example.partition("\n")
        wanted, printed = f"...{shown.replace('…', '...')}...", invoke(*arguments_of(line))
        assert doctest.OutputChecker().check_output(wanted, printed, doctest.ELLIPSIS), printed


def test_each_session_prints_what_its_page_shows(clone):
    (labels,) = blocks("retraining.md", "csv")
    (clone / "labels.csv").write_text(labels)
    for page in ("commands", "derived-keys", "exports", "fuzzy", "queries", "retraining", "sql"):
        assert_sessions_print_what_they_show(f"{page}.md")


def test_the_walk_to_a_first_join(clone, gms):  # noqa: F811
    (recipe,) = blocks("first-join.md", "yaml")
    (clone / "joins.yml").write_text(recipe)
    assert_sessions_print_what_they_show("first-join.md")
    (python,) = blocks("first-join.md", "pycon")
    result = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(python, {}, "walk", None, 0))
    assert result.attempted and not result.failed


def test_operating_it_from_the_first_run_to_removal(clone, gms):  # noqa: F811
    source = {"type": "lake-joins", "config": {"lake": "examples/lake", "create_missing_tables": True}}
    sink = {"type": "datahub-rest", "config": {"server": gms.url, "token": TOKEN}}
    (clone / "joins.yml").write_text(json.dumps({"source": source, "sink": sink}))
    *running, removal = blocks("operating.md", "sh")
    reviewing = [
        block for page in ("review.md", "checks.md", "retraining.md") for block in blocks(page, "sh")
    ]
    script = "".join([*running, *reviewing, removal]).replace("datahub ingest -c", "datahub-joins ingest")
    script = script.replace("s3://lake-joins/", "").replace("s3://lake", "examples/lake")
    site, published, reviewed = Site(clone, gms), {}, None
    for line in re.findall(r"^datahub-joins .*", script, re.MULTILINE):
        if "5d41402abc4b2a76b971" in line:
            reviewed = reviewed or id_of("ref/products", "ref/suppliers")
            line = line.replace("5d41402abc4b2a76b971", reviewed)
        if "retrain" in line:
            invoke("review", "accept", *(join.id for join in site.joins().values()))
        printed = invoke(*arguments_of(line))
        if output := line.partition(" > ")[2]:
            (clone / output).write_text(printed, encoding="utf-8")
        published |= site.joins()
    assert len(published) == 5 and not site.joins()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_option_and_link_exists(page):
    for line in re.findall(r"^(?:\$ )?(datahub-joins .*)", "".join(blocks(page, "sh|console")), re.MULTILINE):
        command, words = main, arguments_of(line)
        while hasattr(command, "get_command"):
            command = command.get_command(None, words.pop(0))
        known = {
            name for parameter in command.params for name in (*parameter.opts, *parameter.secondary_opts)
        }
        assert {word.partition("=")[0] for word in words if word.startswith("-")} <= known, line
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


@pytest.mark.parametrize("index", ["README.md", "docs/README.md"])
def test_each_index_lists_every_page(index):
    linked = re.findall(r"([\w-]+\.md)\)", (ROOT / index).read_text(encoding="utf-8"))
    assert {page.name for page in PAGES} - {"README.md"} <= set(linked)

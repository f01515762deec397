"""Rebuild the row matcher's shipped trees, for the shipped encoder.

python -m benchmarks training matcher DATA

Besides DATA, the trees learn from the names of languages, language families and scripts in Debian's iso-codes,
through pycountry (LGPL 2.1).
"""

import gettext
import random
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click
import pycountry

import datahub_joins
from datahub_joins.cli.encoder_options import endpoint_option
from datahub_joins.discover.index.key_vectors import CachedEncoder
from datahub_joins.encoder.protocol import Encoder
from datahub_joins.encoder.sidecar.client import connect
from datahub_joins.store import Store
from datahub_joins.store.cache import Cache
from datahub_joins.train.matcher import Labelled, label_pairs, train_matcher
from datahub_joins.train.matcher_examples import Task
from datahub_joins.train.matcher_labels import subsets, training_tasks

LANGUAGES = ("fr", "de", "es", "it", "pt_BR", "nl", "pl", "sv")
DISTANT_LANGUAGES = ("ru", "uk", "el", "ja", "zh_CN", "tr", "fi", "hu")
SPOKEN = [each for each in pycountry.languages if hasattr(each, "alpha_2")]


def _translated(languages: Sequence[str]) -> list[tuple[str, set[tuple[str, str]]]]:
    """For each list and language, the list's name, and its English names with their translations."""
    lists = {"iso639-3": SPOKEN, "iso639-5": pycountry.language_families, "iso15924": pycountry.scripts}
    found = []
    for domain, entries in lists.items():
        for language in languages:
            translate = gettext.translation(domain, pycountry.LOCALES_DIR, [language], fallback=True).gettext
            found.append((domain, {(each.name, translate(each.name)) for each in entries}))
    return found


def translations() -> Iterator[Task]:
    """Whole lists in two languages, or as names and codes, which DATA has only for countries."""
    found = [("iso639-3", {(each.name, each.alpha_3) for each in SPOKEN})] * 2
    found += [
        ("iso15924", {(each.name, each.alpha_4) for each in pycountry.scripts}),
        *_translated(LANGUAGES),
    ]
    rng = random.Random(0)
    for domain, pairs in found:
        truth = {(a.lower(), b.lower())[:: -1 if len(pairs) % 2 else 1] for a, b in pairs}
        left, right = (
            [value for value in sorted(set(side)) if rng.random() < 0.9] for side in zip(*truth, strict=True)
        )
        task = Task(domain, left, right, truth)
        yield task
        yield from (subset for subset in subsets(task, rng) if rng.random() < 0.3)


def distant_translations() -> Iterator[Task]:
    """Lists that share hardly a letter, so that only the encoder can pair them."""
    rng = random.Random(0)
    for domain, pairs in _translated(DISTANT_LANGUAGES):
        translated = sorted((a.lower(), b.lower()) for a, b in pairs if a != b)
        for size in (5, 10, 10, 20, 20, 40, 40, 80, 200) if translated else ():
            way = rng.choice((1, -1))
            truth = [pair[::way] for pair in rng.sample(translated, min(size, len(translated)))]
            shares = rng.choice((0.5, 0.8, 1)), rng.choice((0.5, 0.8, 1))
            left, right = ([pair[at] for pair in truth if rng.random() < shares[at]] for at in (0, 1))
            yield Task(domain, left, right, set(truth))


def labelled_tasks(data: Path, encoder: Encoder) -> dict[str, list[Labelled]]:
    tasks = [*training_tasks(data), *translations()]
    meaning = label_pairs(tasks, encoder) + label_pairs(distant_translations(), encoder)
    return {"letters": label_pairs(tasks, None), "meaning": meaning}


@contextmanager
def cached_encoder(endpoints: Sequence[str], folder: Path | None) -> Iterator[Encoder]:
    with (
        tempfile.TemporaryDirectory() as scratch,
        connect(endpoints) as encoder,
        Store(folder or Path(scratch)) as store,
    ):
        yield CachedEncoder(encoder, Cache(store))


vectors_option = click.option(
    "--vectors", type=click.Path(file_okay=False, path_type=Path), help="Keep vectors here for the next run."
)


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@endpoint_option
@vectors_option
def main(data: Path, endpoints: tuple[str, ...], vectors: Path | None) -> None:
    with cached_encoder(endpoints, vectors) as encoder:
        train_matcher(labelled_tasks(data, encoder), Path(datahub_joins.__file__).parent / "models")


if __name__ == "__main__":
    main()

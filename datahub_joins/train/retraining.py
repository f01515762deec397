"""Retrain a model on the user's own lake, and keep it only if it does better on tables that it did not see."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from datahub_joins.discover.discovery import choose, measure_candidates
from datahub_joins.discover.index.freyja import Strictness
from datahub_joins.discover.index.lake_index import LakeIndex
from datahub_joins.discover.propose.candidates import Candidates
from datahub_joins.discover.rank.references import Scored
from datahub_joins.errors import JoinsError
from datahub_joins.measure.measurement import KeyPair, Measurer
from datahub_joins.models.loading import Model, Models
from datahub_joins.records.joins import Decision
from datahub_joins.train.fitting import TrainingSet, fit
from datahub_joins.train.labels import link_of
from datahub_joins.train.quality_examples import quality_examples
from datahub_joins.train.scoring import Score, Truth, score

_FOLDS = 3
_FEWEST_EXAMPLES = 30


@dataclass(frozen=True)
class Outcome:
    measure: str
    old: float
    new: float
    better: bool
    model: Model
    """Trained on all the tables, to install if the trial was better."""


def _folds(lake: LakeIndex, tables: np.ndarray) -> np.ndarray:
    """A fold for each table of the lake, dealt evenly among `tables`. Copies of a table share one."""
    families = np.random.default_rng(0).permutation(np.unique(lake.kinship.family[tables]))
    fold = np.full(len(lake.profiles), -1)
    fold[families] = np.arange(len(families)) % _FOLDS
    return fold[lake.kinship.family]


def retrain_freyja(lake: LakeIndex, models: Models, measurer: Measurer, strictness: Strictness) -> Outcome:
    examples, tables = quality_examples(lake, measurer, strictness)
    held_back = (_folds(lake, np.arange(len(lake.profiles)))[tables] == 0).any(axis=1)
    if min(held_back.sum(), (~held_back).sum()) < _FEWEST_EXAMPLES:
        raise JoinsError(
            f"The lake has too few readable tables and columns to learn from: {len(examples)} pairs."
        )
    test = examples[held_back]
    old, new = (
        float(np.sqrt(np.mean((model.predict(test.features) - test.target) ** 2)))
        for model in (models.freyja, fit("freyja", examples[~held_back]))
    )
    return Outcome("error (RMSE)", old, new, new < old, fit("freyja", examples))


def retrain_ranker(
    lake: LakeIndex,
    models: Models,
    measurer: Measurer,
    labels: Sequence[KeyPair],
    decisions: Sequence[Decision],
    used: Sequence[KeyPair] = (),
) -> Outcome:
    """Add trees to the shipped ranker.

    An unlabelled pair counts as false only where the labels file or the schema gives its table's references.
    An accepted join, like the `used` ones that come from queries, says nothing of a table's other columns.
    """
    true = list(labels)
    complete = {left.table for left, _ in true}
    false: list[KeyPair] = []
    for decision in decisions:
        if not decision.spec and lake.numbers(decision.left) and lake.numbers(decision.right):
            (false if decision.verdict == "rejected" else true).append((decision.left, decision.right))
            if decision.verdict == "declared":
                complete.add(decision.left.table)
    used = [pair for pair in used if all(map(lake.numbers, pair)) and not {pair, pair[::-1]} & set(false)]
    truth, shipped = Truth.measured(measurer, [*true, *used]), Models.load()
    labelled = np.unique([lake.table_number[left.table] for left, _ in [*truth.labels, *false]]).astype(int)
    if len(np.unique(lake.kinship.family[labelled])) < _FOLDS:
        raise JoinsError(
            f"Retraining needs labelled references from at least {_FOLDS} different child tables."
        )
    measured = measure_candidates(lake, models, measurer)
    candidates, examples = _ranking_examples(lake, measured.references, truth, false, complete)
    judged = {(lake.key(left), lake.key(right)) for left, right in candidates.pairs()}
    if len(examples) and (used or len(complete) < len(labelled)):
        candidates, examples = _with_unknowns(measured.references, candidates, examples, shipped.ranker)
    if len(examples) == 0:
        raise JoinsError("None of the labelled joins is among the candidates, so there is nothing to learn.")
    fold = _folds(lake, labelled)
    example_fold = fold[lake.table[candidates.left[:, 0]]]
    old_joins = choose(lake, measured, models.ranker)
    scores: tuple[list[Score], list[Score]] = ([], [])
    for held_back in range(_FOLDS):
        seen = examples[example_fold != held_back]
        trial = fit("ranker", seen, shipped.ranker) if len(seen) else shipped.ranker
        children = {lake.profiles[table].name for table in labelled if fold[table] == held_back}
        for own, joins in zip(scores, (old_joins, choose(lake, measured, trial)), strict=True):
            counted = [j for j in joins if used or j.left.table in complete or (j.left, j.right) in judged]
            own.append(score(counted, truth, children))
    totals = [functools.reduce(Score.__add__, own) for own in scores]
    # Unlike F1, this product ranks two models alike whatever share of the true joins is labelled.
    old, new = ((total.precision * total.recall) ** 0.5 if used else total.f1 for total in totals)
    measure = "geometric mean of precision and recall" if used else "F1"
    return Outcome(measure, old, new, new > old, fit("ranker", examples, shipped.ranker))


def _ranking_examples(
    lake: LakeIndex, scored: Scored, truth: Truth, false: Sequence[KeyPair], complete: set[str]
) -> tuple[Candidates, TrainingSet]:
    """All references of the `complete` tables are labelled. In any table, a labelled key has no other parent."""
    pairs = [(lake.key(left), lake.key(right)) for left, right in scored.candidates.pairs()]
    children = {left for left, _ in truth.labels}
    complete = complete & {left.table for left in children}
    rejected = {link_of(*both) for a, b in false for both in ((a, b), (b, a))}
    target = np.array([truth.label_of(*pair) is not None for pair in pairs], bool)
    known = [
        link_of(*pair) in rejected
        or ((pair[0].table in complete or pair[0] in children) and not truth.ignores(*pair))
        for pair in pairs
    ]
    used = target | np.array(known, bool)
    return scored.candidates[used], TrainingSet(scored.features, target, np.ones(len(pairs)))[used]


def _with_unknowns(
    scored: Scored, labelled: Candidates, examples: TrainingSet, ranker: Model
) -> tuple[Candidates, TrainingSet]:
    """Adds each unlabelled candidate as true and as false, weighted so that its confidence tends to stay as it is.

    From true joins alone, the trees would learn that everything is one.
    """
    known = set(labelled.pairs())
    unknown = scored[np.array([pair not in known for pair in scored.candidates.pairs()], bool)]
    chance = ranker.predict(unknown.features)
    both = (
        TrainingSet(unknown.features, np.full(len(unknown), target), weight)
        for target, weight in ((True, chance), (False, 1 - chance))
    )
    return labelled + unknown.candidates + unknown.candidates, TrainingSet.joined([examples, *both])

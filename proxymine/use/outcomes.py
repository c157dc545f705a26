"""How the model treats each group as it stands, and what the reader should know about the model."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from proxymine.data.table import Table
from proxymine.models.scorer import Scores
from proxymine.rules.groups import Characteristic
from proxymine.use.answers import Answers
from proxymine.use.results import DirectTest, GroupOutcome


def group_outcomes(characteristics: Sequence[Characteristic], scores: Scores) -> Iterator[GroupOutcome]:
    order = np.argsort(scores.values)  # so that the table's own order cannot change the last digits of a sum
    scores = scores.take(order)
    for characteristic in characteristics:
        classes, size = characteristic.codes[order] + 1, len(characteristic.classes) + 1
        rows, totals, selected = (
            np.bincount(classes, weights, minlength=size)[1:] for weights in (None, scores.values, scores.decisions)
        )
        for group in characteristic.groups:
            own = list(group.classes)
            if count := int(rows[own].sum()):
                yield GroupOutcome(
                    protected=characteristic.name,
                    group=group.name,
                    rows=count,
                    mean_score=float(totals[own].sum() / count),
                    selection_rate=None if scores.decisions is None else float(selected[own].sum() / count),
                )


def direct_warnings(tests: Sequence[DirectTest]) -> Iterator[str]:
    """One for each protected column that the model takes. ``tests`` come most serious first."""
    for name in dict.fromkeys(test.protected for test in tests):
        test = next(test for test in tests if test.protected == name)
        if test.use.verdict == "shown":
            whom = f"people {'in' if test.use.harmed == 'group' else 'outside'} the group {test.group!r}"
            found = f"uses it to the disadvantage of {whom}. That needs no proxy"
        elif test.use.verdict == "mixed":
            found = "responds to it: some people gain and others lose"
        else:
            found = f"changing it alone {'was inconclusive' if test.use.inconclusive else 'showed no material effect'}"
        yield f"The model takes the protected column {name!r} as input, and {found}."


def input_warnings(
    inputs: Collection[str] | None, table: Table, left_out: Collection[str], protected: Collection[str]
) -> Iterator[str]:
    features = sorted(set(map(table.feature_of, inputs or ())))
    unsearched = [name for name in features if name in left_out or table.column(name).skipped]
    if unsearched := [name for name in unsearched if name not in protected]:
        yield f"The model takes the {_columns(unsearched)}, which the search left out. A proxy there would be missed."


def answer_warnings(answers: Answers) -> Iterator[str]:
    if answers.noise:
        yield (
            f"The model gave other answers when {answers.noise.rows:,} unchanged rows were scored again: scores "
            f"differed by {answers.noise.score:.3g} on average. Only effects above this noise floor count."
        )
    decisions = answers.whole.scores.decisions
    if answers.spread <= answers.tolerance:
        yield "The model gave every row of the table the same score. Check that it is the model you meant."
    elif decisions is not None and decisions.all() == decisions.any():
        whom = "Everybody" if decisions.all() else "Nobody"
        yield f"{whom} in the table gets the favourable decision. Check --favourable and --threshold."


def _columns(names: list[str]) -> str:
    return f"column{'s' if len(names) > 1 else ''} {', '.join(map(repr, names))}"

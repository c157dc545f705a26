"""Models on held-out rows: the baseline's figures, and each remedy's differences from them."""

from collections.abc import Iterator

from proxymine.analyses.tradeoffs.cohort import Cohort
from proxymine.analyses.tradeoffs.estimates import Mask, Statistic, WeightedSample
from proxymine.analyses.tradeoffs.risk import Assessment, DecisionProblem
from proxymine.record.tradeoffs.results import Bin, Performance, ThresholdDistances
from proxymine.rules.rule import Scalar

DISTANCES = (0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5)


def performance(
    cohort: Cohort, problem: DecisionProblem, model: Assessment, baseline: Assessment | None = None
) -> tuple[Performance, ...]:
    return tuple(_among(cohort, problem, model, baseline, *whom) for whom in _held_out(cohort))


def nearness(cohort: Cohort, baseline: Assessment, rows: Mask) -> ThresholdDistances:
    sample, distance = cohort.sample.take(rows), abs(baseline.risk[rows] - baseline.line)
    within = tuple(Bin(threshold=limit, share=sample.mean(distance <= limit).value) for limit in DISTANCES)
    return ThresholdDistances(rows=len(sample), median=float(sample.quantiles(distance, 0.5)), within=within)


def _held_out(cohort: Cohort) -> Iterator[tuple[str | None, Scalar | None, Mask]]:
    yield None, None, cohort.held_out
    for members in cohort.groups():
        if (rows := members.inside & cohort.held_out).any():
            yield members.protected, members.group, rows


def _among(
    cohort: Cohort,
    problem: DecisionProblem,
    model: Assessment,
    baseline: Assessment | None,
    protected: str | None,
    group: Scalar | None,
    rows: Mask,
) -> Performance:
    sample, qualified, own = cohort.sample.take(rows), cohort.qualified[rows], model.take(rows)
    before = baseline.take(rows) if baseline else own
    found = _statistics(sample, problem, own, qualified)
    if baseline:
        found = {name: found[name] - old for name, old in _statistics(sample, problem, before, qualified).items()}
    return Performance(
        protected=protected,
        group=group,
        rows=len(sample),
        auc=sample.estimate(found["auc"]) if "auc" in found else None,
        accuracy=sample.estimate(found["accuracy"], step=1),
        brier=sample.estimate(found["brier"]),
        calibration=sample.estimate(found["calibration"]),
        selection_rate=sample.estimate(found["selection_rate"], step=1),
        utility=sample.estimate(found["utility"], step=max(problem.cost, problem.benefit - problem.cost)),
        gained=int((own.selected & ~before.selected).sum()),
        lost=int((before.selected & ~own.selected).sum()),
    )


def _statistics(
    sample: WeightedSample, problem: DecisionProblem, model: Assessment, qualified: Mask
) -> dict[str, Statistic]:
    auc = sample.auc(model.merit, qualified)
    return {
        **({"auc": auc} if auc else {}),
        "accuracy": sample.mean(model.selected == qualified),
        "brier": sample.mean((model.risk - qualified) ** 2),
        "calibration": sample.mean(model.risk - qualified),
        "selection_rate": sample.mean(model.selected),
        "utility": sample.mean(problem.utility(model.selected, qualified)),
    }

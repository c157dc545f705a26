"""For each cause's simplest rule: do recorded outcomes differ across it among people who are otherwise alike?"""

from collections.abc import Sequence
from dataclasses import replace

from proxymine.dataset.dataset import Dataset
from proxymine.findings.conclusion import Gathered
from proxymine.findings.groundwork import Groundwork
from proxymine.findings.order import capacity_of
from proxymine.harm.similar import among_similar, recorded_sample
from proxymine.record.record import Finding
from proxymine.use.links import Links

MOST_CAUSES = 8


def with_observations(gathered: Gathered, groundwork: Groundwork, dataset: Dataset) -> Gathered:
    if not dataset.decisions:
        return gathered
    store, findings = dataset.store, list(gathered.findings)
    rows = store.submit(recorded_sample, *dataset.decisions, dataset.population)
    sample = store.sample(rows), rows, *dataset.decisions, dataset.population
    leading = [cause.findings[0] for cause in gathered.causes if cause.findings][:MOST_CAUSES]
    for place, finding in enumerate(findings):
        criterion = finding.use.criterion
        if criterion and (place in leading or finding.origin == "user"):
            alike = _alike_in(finding, criterion, groundwork, dataset)
            found = store.compute(among_similar, *sample, rule=capacity_of(finding), criterion=criterion, alike=alike)
            findings[place] = replace(finding, use=replace(finding.use, among_similar=found))
    return replace(gathered, findings=tuple(findings))


def _alike_in(finding: Finding, criterion: Sequence[str], groundwork: Groundwork, dataset: Dataset) -> list[str]:
    """The characteristic, and the controls or else the other columns. What restates the criterion cannot be alike."""
    same = set(criterion).union(*map(Links(dataset.table).of, criterion))
    related = next(one.related for one in groundwork.characteristics if one.name == finding.protected)
    kin = same.union(*(names for names in related if same.intersection(names)))
    others = [name for name in groundwork.settings.controls if name not in same] or [
        name for name in dataset.searched.ordinary if name not in kin and dataset.table.column(name).kind != "text"
    ]
    return list(dict.fromkeys([*dataset.searched.target(finding).characteristic.columns, *others]))

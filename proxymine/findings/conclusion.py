"""The last steps: grades and verdicts become findings and causes, and the finished parts become the record."""

from dataclasses import dataclass

from proxymine.findings.causes import Backdrop
from proxymine.findings.cautions import cautions
from proxymine.findings.explanations import explain
from proxymine.findings.groundwork import Groundwork
from proxymine.findings.order import in_causes, make_findings
from proxymine.harm.gaps import Gaps
from proxymine.models.results import ModelSummary
from proxymine.record.causes import Cause
from proxymine.record.record import Exchange, Finding, Record, versions
from proxymine.use.summary import UseResult


@dataclass(frozen=True)
class Gathered:
    findings: tuple[Finding, ...]
    causes: tuple[Cause, ...]
    warnings: tuple[str, ...]


def gather(groundwork: Groundwork, tested: UseResult) -> Gathered:
    """Flag each rule, group the flags into causes, and put the most serious first."""
    findings, unexplained = explain(make_findings(groundwork.proxies, tested.uses), groundwork.explanations)
    backdrop = Backdrop(groundwork.characteristics, groundwork.data.variables, groundwork.settings)
    direct = tested.summary.direct if tested.summary else ()
    return Gathered(*in_causes(findings, tested.computed, direct, backdrop), tuple(unexplained))


def build_record(
    groundwork: Groundwork,
    tested: UseResult,
    gaps: Gaps,
    gathered: Gathered,
    model: ModelSummary | None,
    exchange: Exchange | None = None,
) -> Record:
    """The model's ``gaps`` go before those on record."""
    disparity = (*gaps.disparity, *groundwork.gaps.disparity)
    doubts = cautions(disparity, gathered.findings, tested.summary, groundwork.settings)
    return Record(
        format=1,
        command=groundwork.command,
        rows=groundwork.rows,
        findings=gathered.findings,
        associations=groundwork.associations,
        predictions=groundwork.predictions,
        characteristics=groundwork.characteristics,
        search=groundwork.search,
        data=groundwork.data,
        model=model,
        use=tested.summary,
        model_error=tested.model_error,
        warnings=(*doubts, *groundwork.warnings, *gathered.warnings),
        settings=groundwork.settings,
        versions=versions(),
        disparity=disparity,
        causes=gathered.causes,
        impact_ratios=(*gaps.impact_ratios, *groundwork.gaps.impact_ratios),
        error_rates=(*gaps.error_rates, *groundwork.gaps.error_rates),
        segments=(*gaps.segments, *groundwork.gaps.segments),
        breakdowns=(*gaps.breakdowns, *groundwork.gaps.breakdowns),
        decisions=groundwork.decisions,
        exchange=exchange,
    )

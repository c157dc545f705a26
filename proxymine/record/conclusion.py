"""The last stage: proxies and their uses become the record's findings and causes."""

from collections.abc import Sequence
from dataclasses import replace

from proxymine.capacity.proxy import Proxy
from proxymine.harm.gaps import Gaps
from proxymine.record.affected import affected_csv
from proxymine.record.cautions import cautions
from proxymine.record.explanations import Explanation, explain
from proxymine.record.findings import make_findings, with_causes
from proxymine.record.record import Record
from proxymine.use.judge import UseResult


def conclude(
    record: Record, proxies: Sequence[Proxy], tested: UseResult, explanations: Sequence[Explanation]
) -> tuple[Record, str | None]:
    """The finished record, and the text of affected.csv if it was asked for. That names people, so it stays apart."""
    findings, unexplained = explain(make_findings(proxies, tested.uses), explanations)
    warnings = (*record.warnings, *unexplained)
    record = replace(record, findings=findings, use=tested.summary, model_error=tested.model_error, warnings=warnings)
    record = with_causes(record, tested.computed)
    record = replace(record, warnings=(*cautions(record), *record.warnings))
    listed = record.settings.affected_rows and tested.summary
    return record, affected_csv(record.findings, tested.affected) if listed else None


def with_gaps(record: Record, gaps: Gaps) -> Record:
    """They go before any that the record has."""
    return replace(
        record,
        disparity=(*gaps.disparity, *record.disparity),
        impact_ratios=(*gaps.impact_ratios, *record.impact_ratios),
        error_rates=(*gaps.error_rates, *record.error_rates),
    )

"""The last step of an audit: the search, the verdicts and the gaps become the record."""

from collections.abc import Iterator, Sequence

from proxymine.findings.order import make_findings
from proxymine.findings.search_result import SearchResult
from proxymine.harm.gaps import Gaps
from proxymine.harm.results import Disparity
from proxymine.models.results import ModelSummary
from proxymine.notices import Notice
from proxymine.record.record import Exchange, Finding, Record, versions
from proxymine.use.results import UseSummary
from proxymine.use.summary import UseResult


def build_record(
    search: SearchResult, verdicts: UseResult, gaps: Gaps, model: ModelSummary | None, exchange: Exchange | None = None
) -> Record:
    """Flag the rules, group them into causes and build the record. The model's ``gaps`` precede the recorded ones."""
    findings, causes = make_findings(search, verdicts)
    disparity = (*gaps.disparity, *search.gaps.disparity)
    return Record(
        format=1,
        command=search.command,
        rows=search.rows,
        findings=findings,
        associations=search.associations,
        predictions=search.predictions,
        characteristics=search.characteristics,
        search=search.search,
        data=search.data,
        model=model,
        use=verdicts.summary,
        model_error=verdicts.model_error,
        warnings=(
            *_reversal_warnings(disparity),
            *_control_warnings(search.settings.controls, findings),
            *_agreement_warnings(verdicts.summary),
            *search.warnings,
            *_explanation_warnings(search, findings),
        ),
        settings=search.settings,
        versions=versions(),
        disparity=disparity,
        causes=causes,
        impact_ratios=(*gaps.impact_ratios, *search.gaps.impact_ratios),
        error_rates=(*gaps.error_rates, *search.gaps.error_rates),
        segments=(*gaps.segments, *search.gaps.segments),
        breakdowns=(*gaps.breakdowns, *search.gaps.breakdowns),
        decisions=search.decisions,
        exchange=exchange,
    )


def _reversal_warnings(disparity: Sequence[Disparity]) -> Iterator[str]:
    """A warning for each gap that changes sign once the controls are allowed for."""
    for gap in disparity:
        if gap.adjusted and gap.adjusted.reverses:
            overall, within = ("worse", "better") if gap.gap < 0 else ("better", "worse")
            yield (
                f"Pooling reverses the result (Simpson's paradox): {gap.protected} {gap.group!r} fares {overall} than "
                f"{gap.reference!r} overall, but {within} among people who are alike in the controls."
            )


def _control_warnings(controls: Sequence[str], findings: Sequence[Finding]) -> Iterator[str]:
    """A warning for each control that is a proxy, or part of one."""
    graded = [finding for finding in findings if finding.grade in ("near-deterministic", "statistical")]
    for control in controls:
        proxies = (rule for rule in graded if rule.rule.columns == (control,) or control in rule.use.criterion)
        if proxy := min(proxies, key=lambda finding: len(finding.rule.columns), default=None):
            what = "itself a proxy" if len(proxy.rule.columns) == 1 else "part of a proxy"
            yield Notice(
                f"The control {control!r} is {what} for {proxy.protected}. What it accounts for may be the very "
                "discrimination at issue.",
                "See {}.",
                proxy.id,
            )


def _agreement_warnings(use: UseSummary | None) -> Iterator[str]:
    """A warning if the model fails to reproduce the recorded scores or decisions."""
    if use and (agreement := use.agreement) and agreement.same is not None and not agreement.reproduces:
        what = "decision" if agreement.same_scores is None else "score"
        yield (
            f"The model reproduces the recorded {what} in only {agreement.same:,} of {agreement.rows:,} rows. It may "
            "not be the model that was used, or may not have decided alone."
        )


def _explanation_warnings(search: SearchResult, findings: Sequence[Finding]) -> Iterator[str]:
    """A warning for each of the user's explanations that fits no finding."""
    for explanation in search.explanations:
        if not any(finding.text in explanation.fits for finding in findings):
            yield f"No finding matches the explanation given for {explanation.rule}: {explanation.text}"

"""Warnings that follow from the findings and gaps taken together."""

from collections.abc import Iterator, Sequence

from proxymine.harm.results import Disparity
from proxymine.record.record import Finding
from proxymine.settings.declared import Settings
from proxymine.use.results import UseSummary

AGREES = 0.95


def cautions(
    disparity: Sequence[Disparity], findings: Sequence[Finding], use: UseSummary | None, settings: Settings
) -> Iterator[str]:
    for gap in disparity:
        if gap.adjusted and gap.adjusted.reverses:
            overall, within = ("worse", "better") if gap.gap < 0 else ("better", "worse")
            yield (
                f"Pooling reverses the result (Simpson's paradox): {gap.protected} {gap.group!r} fares {overall} than "
                f"{gap.reference!r} overall, but {within} among people who are alike in the controls."
            )
    for control in settings.controls:
        proxies = (one for one in findings if one.rule.columns == (control,) or control in one.use.criterion)
        graded = (one for one in proxies if one.grade in ("near-deterministic", "statistical"))
        if proxy := min(graded, key=lambda one: len(one.rule.columns), default=None):
            what = "itself a proxy" if len(proxy.rule.columns) == 1 else "part of a proxy"
            yield (
                f"The control {control!r} is {what} for {proxy.protected} ({proxy.id}). What it accounts for "
                "may be the very discrimination at issue."
            )
    if use and (agreement := use.agreement) and agreement.rows:
        same = agreement.same_decisions if agreement.same_scores is None else agreement.same_scores
        if same is not None and same < AGREES * agreement.rows:
            what = "decision" if agreement.same_scores is None else "score"
            yield (
                f"The model reproduces the recorded {what} in only {same:,} of {agreement.rows:,} rows. It may not "
                "be the model that was used, or may not have decided alone."
            )

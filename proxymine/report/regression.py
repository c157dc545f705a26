"""What another expert needs in order to repeat a regression: its method in words, and commands for R and Stata."""

import re
from collections.abc import Iterator

from proxymine.harm.results import Adjusted, Basis
from proxymine.record.record import Record
from proxymine.report.disclosure import FEWEST_PEOPLE
from proxymine.report.gap_statements import by_strata
from proxymine.report.gaps import Gap
from proxymine.report.numbers import amount, count, decimal, odds, p_value, significant, times
from proxymine.report.phrases import names
from proxymine.report.statement import Fact

_SCALES = {
    "log odds": "Logistic regression",
    "units": "Least squares on the amount",
    "logarithm": "Least squares on the logarithm of the amount",
    "log mean": "Poisson pseudo-likelihood on the amount",
}
_IN_STATA = {"units": "regress y", "logarithm": "regress log_y", "log mean": "poisson y", "log odds": "logit y"}
_ERRORS = {
    "HC2": "robust errors (HC2) and Bell and McCaffrey’s degrees of freedom",
    "CR2": "cluster-robust errors (CR2) and Bell and McCaffrey’s degrees of freedom",
    "Wald": "Wald’s interval",
    "Firth": "Firth’s penalty, because the plain fit has no finite estimate",
}


def other_methods(model: Adjusted, gap: Gap) -> Iterator[Fact]:
    """Who could not be compared, the odds ratio within strata, and what the group would have had as the reference."""
    people = count(model.unmatched, "person", "people")
    alone = f"What is expected leaves out {people}, for whom the other group gives no guide."
    yield "Not alike", alone * bool(model.unmatched)
    yield "Caution", "Pooling reverses the result: the overall gap points the other way." * model.reverses
    if (strata := model.stratified) and model.tells_of_few != "estimate":
        size = count(strata.strata, "stratum", "strata")
        held = f"{size} of {names(strata.controls)} held both groups and both decisions."
        found = "They give no finite odds ratio."
        if strata.odds_ratio and strata.interval:
            found = f"Their Mantel–Haenszel odds ratio is {odds(strata.odds_ratio, strata.interval)}."
        others = " It leaves out the other controls." * (strata.controls != model.controls)
        yield "Within strata", f"{held} {found}{others} {_reconciled(model, gap)}"
    if model.tells_of_few:
        left_out = "the coefficients, " * (model.tells_of_few == "estimate")
        yield "Rounded", "The estimate is rounded for privacy." * (model.tells_of_few == "estimate")
        yield (
            "Left out",
            f"What is expected, {left_out}and the exact parts of the gap, since they could tell of a few people.",
        )
    elif model.shortfall is not None and model.people >= FEWEST_PEOPLE:
        shortfall = model.shortfall if gap.words.amount else round(model.shortfall, 1)
        size, behind = amount(abs(shortfall)), shortfall > 0
        units = ", in the units of the weights" * gap.record.settings.surveyed
        had = f"{size} {'more' if behind else 'fewer'} favourable decisions{units}"
        if gap.words.amount:
            had = f"a mean {gap.words.amount} that is {size} {'better' if behind else 'worse'}"
        yield "Expected", f"Treated as the reference is (Peters–Belson), the group would have had {had}."


def _reconciled(model: Adjusted, gap: Gap) -> str:
    """Says how Mantel and Haenszel's odds ratio, where page one would give it, stands to the regression's."""
    if not (strata := by_strata(model)) or not strata.odds_ratio or not model.odds_ratio:
        return ""
    turned = f"{times(1 / strata.odds_ratio)} and {times(1 / model.odds_ratio)}"
    return (
        "Page one gives this method’s figure. The regression weighs the strata differently, so the two can differ."
        + f" Turned to the unfavourable decision, as on page one, they are {turned}." * gap.words.adverse
    )


def method_of(model: Adjusted) -> str:
    """The regression and its errors, in words."""
    assert model.form and model.method
    test = "score test" if model.form.scale == "log odds" else "permutation test, since one side is small"
    conditional = (
        f" The p-value is from the conditional {test}. Where the interval would contradict it, the interval is "
        "Miettinen’s test-based one."
    )
    return f"{_SCALES[model.form.scale]}, with {_ERRORS[model.method]}.{conditional * model.conditional_test}"


def figures_of_test(model: Adjusted, *, hidden: bool) -> list[str]:
    """The group's coefficient, its standard error, the degrees of freedom, the p-value, and whether it is shown."""
    shown = "yes" if model.shown else "no"
    if hidden or model.coefficient is None or model.standard_error is None or model.p_value is None:
        return ["–", "–", "–", "–", shown]
    freedom = "–" if model.degrees_of_freedom is None else decimal(model.degrees_of_freedom, 1)
    return [significant(model.coefficient), significant(model.standard_error), freedom, p_value(model.p_value), shown]


def r_command(model: Adjusted, record: Record) -> str:
    """The R call that repeats the regression, on a data frame ``d`` with the columns ``y`` and ``group``."""
    assert model.form
    scale, (weights, cluster) = model.form.scale, _design_columns(record)
    terms = " + ".join(["group", *(":".join(map(_in_r, term)) for term in model.form.terms)])
    arguments = f"{'log(y)' if scale == 'logarithm' else 'y'} ~ {terms}, data = d"
    arguments += f", weights = {_r_name(weights)}" if weights else ""
    if model.method == "Firth":
        return f"logistf::logistf({arguments})"
    family = {"log odds": "binomial", "log mean": "quasipoisson"}.get(scale)
    fit = f"glm({arguments}, family = {family})" if family else f"lm({arguments})"
    units = f"d${_r_name(cluster)}" if cluster else "seq_len(nrow(d))"
    return fit if model.method == "Wald" else f'clubSandwich::coef_test({fit}, vcov = "CR2", cluster = {units})'


def stata_command(model: Adjusted, record: Record) -> str:
    """The Stata commands that repeat the regression. Stata has HC2 and CR2 errors only for least squares."""
    assert model.form
    scale, (weights, cluster) = model.form.scale, _design_columns(record)
    made = ["generate log_y = ln(y)"] * (scale == "logarithm")
    for (basis,) in model.form.additive().terms:
        name = _stata_name(basis.control)
        made += [f"generate {name}_{at} = max({name} - {knot:.10g}, 0)^2" for at, knot in enumerate(basis.knots)]
    terms = " ".join("#".join(map(_in_stata, term)) for term in model.form.terms)
    command = "firthlogit y" if model.method == "Firth" else _IN_STATA[scale]
    errors = f"hc2{' ' + _stata_name(cluster) if cluster else ''}, dfadjust"
    if not command.startswith("regress"):
        errors = f"cluster {_stata_name(cluster)}" if cluster else "robust"
    options = "" if model.method in ("Wald", "Firth") else f", vce({errors})"
    weighted = f" [pweight = {_stata_name(weights)}]" if weights else ""
    return "; ".join([*made, f"{command} group {terms}{weighted}{options}"])


def _design_columns(record: Record) -> tuple[str | None, str | None]:
    """The column of survey weights, and that of the clusters."""
    settings = record.settings
    return settings.weights if settings.surveyed else None, settings.cluster or settings.id


def _in_r(basis: Basis) -> str:
    name, knots = _r_name(basis.control), ", ".join(f"{knot:.10g}" for knot in basis.knots)
    if basis.shape == "spline":
        return f"splines::bs({name}, degree = 2, knots = c({knots}))"
    return f"factor({name})" if basis.shape == "levels" else name


def _in_stata(basis: Basis) -> str:
    name = _stata_name(basis.control)
    if basis.shape == "spline":
        pieces = "".join(f" c.{name}_{at}" for at in range(len(basis.knots)))
        return f"(c.{name} c.{name}#c.{name}{pieces})"
    return f"i.{name}" if basis.shape == "levels" else f"c.{name}"


def _r_name(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z][\w.]*", name) else "`" + re.sub(r"([`\\])", r"\\\1", name) + "`"


def _stata_name(name: str) -> str:
    return re.sub(r"\W", "", name)

"""Records built by hand, with counts and measures that agree with each other."""

from dataclasses import fields, is_dataclass, replace

from proxymine.capacity import results as capacity
from proxymine.capacity.results import Chance, Coverage, Exhausted, SearchSummary
from proxymine.data.results import ColumnSummary, DataSummary, Decision, Level, Variable
from proxymine.findings.causes import cluster_rules, make_causes, redundant_rules
from proxymine.findings.conclusion import seriousness
from proxymine.harm.results import Adjusted, Agreement, Disparity, Driver, GroupRate, Rate, RecordedDecisions
from proxymine.models.results import ModelSummary
from proxymine.record import record as saved
from proxymine.rules.rule import Condition, Rule
from proxymine.rules.text import format_rule
from proxymine.settings.declared import Settings
from proxymine.use import results as use

MEN, WOMEN = 32_650, 16_192
UNTESTED = use.Use(verdict="not-tested", harmed=None, reason="No model was given.")
UNUSED = use.Use(verdict="not-shown", harmed=None, reason="No score changed.")


def estimate(value, margin):
    return use.Estimate(value=value, low=value - margin, high=value + margin)


def direction(effect, *, people=5000, lost=0, gained=0, decided=True):
    decisions = use.Decisions(
        gained=gained,
        lost=lost,
        gained_share=estimate(gained / people, 0.005),
        lost_share=estimate(lost / people, 0.005),
        net_share=estimate((gained - lost) / people, 0.01),
    )
    return use.Direction(
        people=people,
        available=19_715,
        replacements=(use.Replacement(text='relationship == "Wife"', people=people * 9 // 10, share=0.9),),
        distance=0.04,
        score_meeting=0.44,
        score_not_meeting=0.44 - effect,
        effect=estimate(effect, 0.004),
        effect_in_spreads=effect / 0.3,
        moved=people,
        decisions=decisions if decided else None,
        unseen=120,
        unique_before=90,
        unseen_categories=12,
        approximate=35,
        thresholds=(use.AtThreshold(threshold=0.25, selection_rate=0.4, gained=77, lost=888),) if decided else (),
    )


def shown(harmed="group", taken_out=None, put_in=None):
    return use.Use(
        verdict="shown",
        harmed=harmed,
        reason="The bound on the effect passes the materiality setting.",
        roles=(use.Role(column="relationship", role="criterion", why="the only condition"),),
        linked=("household",),
        held=("age",),
        comparator=use.Comparator(method="donor", description="The nearest donor.", matched_on=("age",), donors=900),
        taken_out=taken_out or direction(-0.036, lost=310, gained=12),
        put_in=put_in or direction(-0.031, people=2000, lost=95),
        alternatives=(
            use.Variation(text='relationship == "Wife"', people=5000, effect=-0.036, gained=12, lost=310),
            use.Variation(text='relationship == "Own-child"', people=5000, effect=0.073, gained=600, lost=2),
        ),
    )


def evidence(*conditions, inside=19_715, outside=1, group="Male", link="only", bound=0.99799, **changes):
    conditions = conditions or (Condition("relationship", "==", "Husband"),)
    members, others = (MEN, WOMEN) if group == "Male" else (WOMEN, MEN)
    rows, total = inside + outside, MEN + WOMEN
    exceptions, barred = (outside, others) if link == "only" else (inside, members)
    rule = Rule(conditions)
    return {
        "protected": "sex",
        "group": group,
        "link": link,
        "conditions": conditions,
        "text": format_rule(rule),
        "rows": rows,
        "exceptions": exceptions,
        "strength": 1 - (exceptions / rows) / (barred / total) if rows else 0.0,
        "strength_bound": bound,
        "grade": "near-deterministic",
        "log_alpha": -13.2,
        "purity": 1 - exceptions / rows if rows else 0.0,
        "coverage": (rows - exceptions) / (total - barred),
        "mutual_information": 0.225,
        "normalised_mutual_information": 0.354,
        "contingency": capacity.Contingency(
            covered_group=inside,
            covered_others=outside,
            uncovered_group=members - inside,
            uncovered_others=others - outside,
        ),
        "sample": capacity.Sample(covered=rows, exceptions=exceptions, total=total, barred=barred),
        "parts": tuple(capacity.Part(column=c, rows=rows, strength=0.4, strength_bound=0.3) for c in rule.columns),
        "origin": "search",
        "use": UNTESTED,
        "flag": "amber",
    } | changes


def alias(*conditions, **changes):
    return saved.Alias(**{"relation": "part", "overlap": 0.9991} | evidence(*conditions, **changes))


def finding(*conditions, **changes):
    return saved.Finding(**{"id": "F1", "aliases": (), "aliases_unlisted": 0} | evidence(*conditions, **changes))


def statistical(*conditions, **changes):
    usual = {"inside": 1233, "outside": 285, "group": "Female", "bound": 0.64, "grade": "statistical", "flag": "none"}
    return finding(*conditions or (Condition("marital-status", "==", "Widowed"),), **usual | changes)


def gap(favoured=1344, rows=WOMEN, **changes):
    """The model's gap for women, against 25.9% of men. Most of it comes from marital-status."""
    rate, reference = favoured / rows, 0.259
    size, error = rate - reference, (rate * (1 - rate) / rows + reference * (1 - reference) / MEN) ** 0.5
    parts = {"marital-status": 0.7 * size, "relationship": 0.4 * size, "age": -0.1 * size}
    values = {
        "protected": "sex",
        "group": "Female",
        "reference": "Male",
        "source": "model",
        "rows": rows,
        "reference_rows": MEN,
        "rate": rate,
        "reference_rate": reference,
        "ratio": rate / reference,
        "ratio_interval": ((rate - 2 * error) / reference, (rate + 2 * error) / reference),
        "gap": size,
        "gap_interval": (size - 2 * error, size + 2 * error),
        "standard_deviations": abs(size) / error,
        "shortfall": round(-size * rows),
        "drivers": tuple(Driver(columns=(n,), part=p, interval=(p - error, p + error)) for n, p in parts.items()),
        "pairs": 10_000,
    }
    return Disparity(**values | changes)


def computed(exceptions=3, **changes):
    """The difference of two dates, at whose unfavourable end nearly all are women."""
    values = {
        "protected": "sex",
        "group": "Female",
        "link": "only",
        "columns": ("retires", "born"),
        "formula": "retires minus born",
        "favoured": False,
        "rows": 8000 + exceptions,
        "exceptions": exceptions,
        "contingency": capacity.Contingency(
            covered_group=8000, covered_others=exceptions, uncovered_group=100, uncovered_others=16_320 - exceptions
        ),
        "strength": 1 - exceptions / 5000,
        "strength_bound": 0.99 - exceptions / 5000,
        "grade": "near-deterministic",
        "log_alpha": -6.0,
        "mutual_information": 0.6 - exceptions / 10**4,
        "histogram": use.Histogram(
            in_group=(5000, 3000, 100, 0, 0, 0),
            others=(0, exceptions, 320 - exceptions, 4000, 8000, 4000),
            bins_below=2,
        ),
        "use": shown(),
    }
    return use.ComputedProxy(**values | changes)


def changed(record, proxies=(), **changes):
    """A copy whose causes are gathered again, as at the end of a run."""
    record = replace(record, **changes)
    clusters = cluster_rules(record.findings, proxies, record)
    findings = dict(enumerate(record.findings))
    for place, why in redundant_rules(clusters).items():
        aliases = tuple(replace(alias, flag="none") for alias in findings[place].aliases)
        findings[place] = replace(findings[place], flag="none", lowered=why, aliases=aliases)
    order = sorted(findings, key=lambda place: seriousness(findings[place]))
    ids = {findings[place].id: f"F{number}" for number, place in enumerate(order, start=1)}
    findings = {
        place: replace(findings[place], id=ids[findings[place].id], restates=ids.get(findings[place].restates))
        for place in order
    }
    causes = make_causes(clusters, findings, record.use.direct if record.use else (), record)
    return replace(record, findings=tuple(findings.values()), causes=causes)


def record(*findings, proxies=(), **changes):
    return changed(first_release(*findings, **changes), proxies)


def first_release(*findings, audited=True, **changes):
    """It has no causes."""
    reach = (capacity.Sensitivity(link="only", shortest_rule=160, longest_rule=None),)
    groups = (("Female", WOMEN, 0.11), ("Male", MEN, 0.30))
    columns = ("age", "relationship", "marital-status")
    values = {
        "format": 1,
        "command": "audit" if audited else "mine",
        "rows": MEN + WOMEN,
        "findings": tuple(replace(one, id=f"F{place}") for place, one in enumerate(findings, 1)),
        "associations": (association(("Husband", "Other"), ("Female", "Male"), ((1, 19_715), (16_191, 12_935))),),
        "predictions": (
            capacity.Prediction(
                protected="sex",
                group="Female",
                columns=columns,
                scope="all",
                auc=0.9996,
                balanced_error=0.15,
                rows=20_000,
                folds=3,
                learner="boosted trees",
                diffuse=True,
            ),
        ),
        "characteristics": (
            capacity.CharacteristicSummary(
                name="sex",
                rows=MEN + WOMEN,
                rows_left_out=0,
                people=MEN + WOMEN,
                groups=tuple(capacity.GroupSummary(name=n, rows=rows, sensitivity=reach) for n, rows, _ in groups),
                copies=("gender",),
                unlisted=4,
            ),
        ),
        "search": _search(columns),
        "data": DataSummary(
            name="adult.csv",
            sha256="ab12" * 16,
            columns=(
                *(
                    ColumnSummary(name=n, kind="category", distinct=6, missing=0, skipped=None, notes=())
                    for n in columns
                ),
                ColumnSummary(name="sex", kind="category", distinct=2, missing=0, skipped=None, notes=()),
                ColumnSummary(name="ref", kind="text", distinct=9, missing=2, skipped="an ID", notes=("Trimmed.",)),
            ),
            notes=("The file was read as UTF-8.",),
        ),
        "model": ModelSummary(
            source="scoring.py:score",
            description="function score",
            sha256="cd34" * 16,
            columns=columns,
            score="its output",
        )
        if audited
        else None,
        "use": _use_summary(groups) if audited else None,
        "model_error": None,
        "warnings": (),
        "settings": Settings(protected=("sex",), ignore=("income",)),
        "versions": {"proxymine": "0.1.0", "numpy": "2.0.0"},
    }
    return saved.Record(**values | changes)


def association(levels, classes, counts):
    return capacity.Association(
        protected="sex",
        column="relationship",
        mutual_information=0.27161,
        normalised_mutual_information=0.427,
        cramers_v=0.647,
        pearson=None,
        spearman=None,
        binned=False,
        contingency=capacity.Crosstab(levels=levels, classes=classes, counts=counts),
    )


def _search(columns):
    exhausted = Exhausted(depth=2, conditions=("age < 30",), rules=40, complete=True)
    return SearchSummary(
        columns=columns,
        targets=2,
        log10_rules=21.4,
        coverage=(
            Coverage(
                protected="sex",
                strategy="auto",
                depth=3,
                rules_evaluated=9000,
                description="Beam.",
                exhausted=exhausted,
            ),
        ),
        chance=(
            Chance(protected="sex", permutations=20, runs_with_findings=0, best_strength=1, best_rows=9, best_bound=0),
        ),
    )


def _use_summary(groups):
    return use.UseSummary(
        tests=5,
        alpha_each=0.01,
        material_decisions=0.01,
        material_score=0.05,
        score_spread=0.3,
        higher_is_favourable=True,
        threshold=0.5,
        decision_rule="a score of 0.5 or more",
        mean_score=0.24,
        selection_rate=0.2,
        groups=tuple(
            use.GroupOutcome(protected="sex", group=name, rows=rows, mean_score=score, selection_rate=score)
            for name, rows, score in groups
        ),
        noise=None,
        rows_scored=90_000,
        warnings=("The model takes a column that was not searched.",),
    )


def audit():
    """One finding of each kind."""
    interval = (Condition("age", ">=", 60), Condition("age", "<", 65), Condition("pensioner", "==", "yes"))
    aliases = (alias(Condition("role", "in", ("Father", "Groom")), inside=900, outside=0, use=UNUSED, flag="none"),)
    return record(
        finding(use=shown(), flag="red", aliases=aliases, aliases_unlisted=2, explanation="The word is gendered."),
        statistical(use=shown(), flag="amber"),
        finding(*interval, inside=700, outside=0, group="Female", bound=0.95, use=UNUSED, flag="none"),
        statistical(Condition("job", "!=", "Craft"), use=UNUSED, aliases=aliases, aliases_unlisted=1),
        finding(Condition("town", "missing"), inside=23, outside=0, bound=0.5, grade="too-few-rows", flag="none"),
        statistical(Condition("cv", "contains", "chess"), grade="unsupported", origin="user", bound=0.0),
        disparity=(gap(),),
    )


def curve(column, kind, values):
    points = tuple(
        use.CurvePoint(
            value=value,
            meets=place == 0,
            score=0.44 + place / 50,
            change=place / 50,
            change_low=place / 100,
            change_high=place / 25,
            selection_rate=0.4,
        )
        for place, value in enumerate(values)
    )
    return use.Curve(column=column, kind=kind, people=200, score=0.44, points=points, values=len(values))


def but_for(actual=0.48, changed=0.52):
    real, other = (use.Outcome(score=score, favourable=score >= 0.5) for score in (actual, changed))
    text = 'relationship == "Wife"'
    return use.ButFor(meets=True, side="group", text=text, actual=real, but_for=other, disadvantage=changed - actual)


def by_level():
    """Use that was tested level by level, against counterparts, on rows that break a relation."""
    base, level = shown(), 'status == "divorced"'
    counterparts = (
        use.Counterpart(text='status == "single"', share=0.7),
        use.Counterpart(text="hours >= 35 and hours <= 39", share=0.2),
    )
    return replace(
        base,
        comparator=replace(base.comparator, counterparts=counterparts),
        level=level,
        comparisons=(
            use.Comparison(level=level, against='status == "single"', people=5000, effect=-0.036, verdict="shown"),
            use.Comparison(level=None, against="any other value", people=640, effect=0.002, verdict="not-shown"),
        ),
        linked=tuple(f"status_{n}" for n in range(40)),
        broken=("hourly",),
    )


VARIABLES = (
    Variable(
        kind="one-hot",
        name="school",
        columns=("school_Abbey", "school_Brook"),
        levels=(Level(name="Abbey", on=("school_Abbey",)), Level(name="(reference level)", on=())),
        irregular=37,
    ),
    Variable(kind="formula", name="hourly", columns=("pay", "hours"), formula="pay / hours", declared=True),
)


def everything():
    """An audit with every optional part of the record filled in."""
    base, rate = audit(), Rate(rows=4000, favourable=1000)
    first = replace(
        by_level(),
        curves=(
            curve("relationship", "levels", ("Husband", "Wife", None)),
            curve("age", "ice", (20, 40.5, 60, None)),
            curve("born", "ice", ("1950-01-01", "1990-06-30")),
        ),
        claimant=but_for(),
        observed=use.Observed(**{field.name: rate for field in fields(use.Observed)}),
    )
    direct = use.DirectTest(protected="sex", group="Female", use=replace(shown(), claimant=but_for(0.48, 0.49)))
    groups = (GroupRate(protected="sex", group="Male", rows=MEN, favourable=9918),)
    return changed(
        base,
        (computed(),),
        findings=(replace(base.findings[0], use=first), *base.findings[1:]),
        use=replace(base.use, direct=(direct,), claimant=use.Claimant(text="row 17", actual=but_for().actual)),
        decisions=RecordedDecisions(
            column="hired", decision_rule="hired = yes", rows=48_000, favourable=11_687, missing=842, groups=groups
        ),
        model=replace(base.model, scoring="compiled", largest_difference=2e-16, rows_checked=4000),
        data=replace(base.data, reading=(Decision(name="separator", value="semicolon"),), variables=VARIABLES),
        exchange=saved.Exchange(
            rows=9000, controls=500, repeats=50, queries_sha256="ef" * 32, returned_sha256="01" * 32, notes=("Whole.",)
        ),
    )


def many(size, **changes):
    """They make one cause."""
    return [finding(Condition("town", "==", f"town {n}."), **changes) for n in range(size)]


def separate(size, **changes):
    """Each is a red cause of its own."""
    given = {"flag": "red", "use": replace(shown(), roles=())} | changes
    return [finding(Condition(f"place{n}", "==", f"town {n}."), **given) for n in range(size)]


def crowded():
    """As much on page one as a record can ask for."""
    full = everything()
    findings = first_release(*separate(30, use=replace(shown(), roles=(), claimant=but_for()))).findings
    doubts = (replace(UNUSED, responds=r, inconclusive=i) for r, i in ((True, True), (True, False), (False, True)))
    lesser = (replace(statistical(use=one), id=f"F{place}") for place, one in enumerate(doubts, 31))
    findings = (replace(findings[0], use=full.findings[0].use), *findings[1:], *lesser)
    names = tuple(f"a long name for control {n}" for n in range(9))
    adjusted = Adjusted(controls=names, odds_ratio=1.5, interval=(1.2, 1.9), unexplained=-0.01, reverses=True)
    full = replace(
        full, use=replace(full.use, agreement=Agreement(rows=48842, same_scores=40000, same_decisions=41000))
    )
    gaps = (replace(gap(), adjusted=adjusted), *(gap(2000 + 100 * n, group=f"Group {n}") for n in range(9)))
    return changed(full, findings=findings, disparity=gaps, warnings=tuple(f"Caution {n}. " * 60 for n in range(9)))


_VOCABULARY = {"op", "link", "grade", "flag", "verdict", "harmed", "role", "method", "origin", "relation", "scope"}
_VOCABULARY |= {"command", "id", "restates", "kind", "sha256", "correction", "side", "scoring", "source", "lowered"}
_VOCABULARY |= {"jurisdiction", "weight_kind", "measure"}


def with_every_text(value, change):
    """A copy with ``change`` applied to each string that a user, a table or a model could have supplied."""
    if is_dataclass(value):
        free = (field.name for field in fields(value) if field.name not in _VOCABULARY)
        return replace(value, **{name: with_every_text(getattr(value, name), change) for name in free})
    if isinstance(value, tuple):
        return tuple(with_every_text(item, change) for item in value)
    return change(value) if isinstance(value, str) else value

"""The methods annex: what an expert needs in order to check the work, repeat it and adopt it."""

import json
from dataclasses import fields

from proxymine.analyses.causal.options import SHARED as COUNTERFACTUAL
from proxymine.analyses.individual.options import SHARED as INDIVIDUAL
from proxymine.analyses.tradeoffs.options import SHARED as TRADEOFFS
from proxymine.data.results import Variable
from proxymine.record.record import Record
from proxymine.report.document import Block, Bullets, Code, Facts, Heading, Paragraph, Row, Section, Table, Text
from proxymine.report.numbers import amount, chosen_percent, count, percent, power_of_ten, tally
from proxymine.report.phrases import message, names, shown, visible
from proxymine.report.sections.front import warnings
from proxymine.report.sections.link import PRESPECIFIED
from proxymine.report.sections.scoring import scoring
from proxymine.report.suppression import limit_of, notice
from proxymine.search.results import SearchSummary
from proxymine.use.results import UseSummary

_SETTINGS_TAKEN = {"counterfactual": COUNTERFACTUAL, "individual": INDIVIDUAL, "tradeoffs": TRADEOFFS}
_MOST_PLAIN_COLUMNS = 60
_KINDS = {
    "one-hot": "One category, with a column for each level",
    "linked": "Columns that restate each other",
    "lookup": "Looked up from a code",
    "band": "A band or curve of a number",
    "formula": "A formula",
}
_FORMULA = "alpha / (targets × depth × C(columns, length) × product of the columns’ numbers of conditions)"


def methods(record: Record) -> Section:
    searched = record.search if record.search and record.search.columns else None
    cautions = (
        *warnings(record),
        *([f"The model failed: {message(record.model_error)}"] if record.model_error else []),
    )
    blocks = (
        Paragraph(
            "Software produced this report from findings.json, the record of the run. It is not an expert’s opinion "
            "until an expert has checked it, adopted it and signed it. With the same table and model, "
            "“proxymine verify” repeats the run and says whether the findings are the same. The report covers this "
            "run alone: other runs, with other settings, are for the expert to disclose."
        ),
        *(Heading("Materials"), _materials(record), *_reading(record)),
        *((Heading("The search"), *_search(record, searched)) if searched else ()),
        *((Heading("Strength, and the correction for searching"), *_correction(record)) if searched else ()),
        *((Heading("The test of use"), *_use(record.use), *scoring(record)) if record.use else ()),
        *((Heading("Cautions about this run"), Bullets(cautions)) if cautions else ()),
        *((Heading("Small counts"), Paragraph(notice(record))) if limit_of(record) else ()),
        *(Heading("Settings"), _settings(record)),
    )
    return Section("Methods", "methods", blocks, new_page=True)


def _materials(record: Record) -> Facts:
    size = f"{count(record.rows, 'row')} and {count(len(record.data.columns), 'column')}"
    items: list[tuple[Text, Text]] = [
        ("Table", f"{shown(record.data.name)}: {size}"),
        ("Table’s SHA-256", Code(record.data.sha256)),
    ]
    if record.data.reading:
        choices = "; ".join(f"{shown(choice.name)}: {shown(choice.value)}" for choice in record.data.reading)
        items.append(("How it was read", choices))
    if model := record.model:
        items += [
            ("Model", shown(model.description)),
            ("Model’s source", Code(visible(model.source)) if model.source else "an object passed from Python"),
            ("Model’s SHA-256", Code(model.sha256) if model.sha256 else "none, since no file was read"),
            (
                "Model’s inputs",
                "unknown, so it received every column" if model.columns is None else names(model.columns),
            ),
        ]
    items.append(("Software", ", ".join(shown(f"{name} {number}") for name, number in sorted(record.versions.items()))))
    return Facts(tuple(items))


def _reading(record: Record) -> list[Block]:
    analysed = Table(
        "Rows analysed",
        ("Characteristic", "Groups", "Rows used", "Left out: no value", "People"),
        "tnnnn",
        tuple(
            Row(
                (
                    shown(entry.name),
                    *(tally(n) for n in (len(entry.groups), entry.rows, entry.rows_left_out, entry.people)),
                )
            )
            for entry in record.characteristics
        ),
    )
    rows = []
    for place, column in enumerate(record.data.columns):
        notes = [f"Not searched: {column.skipped}"] if column.skipped and record.search else []
        notes += ["Kept out of the search"] if column.name in record.settings.ignore else []
        notes += column.notes
        if notes or place < _MOST_PLAIN_COLUMNS:
            counts = (f"{column.distinct:,}", tally(column.missing))
            rows.append(Row((shown(column.name), column.kind, *counts, " ".join(map(message, notes)))))
    left_off = len(record.data.columns) - len(rows)
    columns = Table(
        "How each column was read",
        ("Column", "Read as", "Values", "Blanks", "Notes"),
        "twnnt",
        tuple(rows),
        f"findings.json also describes {count(left_off, 'column')} that needed no note." if left_off else "",
    )
    tables = [analysed, columns] if record.characteristics else [columns]
    tables += [_variables(record.data.variables)] if record.data.variables else []
    return [*tables, *([Bullets(tuple(map(message, record.data.notes)))] if record.data.notes else [])]


def _variables(variables: tuple[Variable, ...]) -> Table:
    rows = tuple(
        Row(
            (
                shown(one.name),
                _KINDS[one.kind] + (f": {shown(one.formula)}" if one.formula else ""),
                names(one.columns, most=12),
                "declared" if one.declared else "found",
                tally(one.irregular) if one.kind == "one-hot" else "–",
            )
        )
        for one in variables
    )
    notes = ["Declare a variable with --linked, or forbid one with --separate."]
    if any(one.irregular for one in variables):
        notes.append("An irregular row has two columns on, or only some blank, and counts as having no value.")
    if any(not level.on for one in variables for level in one.levels):
        notes.append("At the reference level, none of a variable’s columns is on.")
    header = ("Variable", "What it is", "Columns", "Source", "Irregular rows")
    return Table("Variables that span several columns", header, "tttwn", rows, " ".join(notes))


def _search(record: Record, search: SearchSummary) -> list[Block]:
    scope = Paragraph(
        f"Rules were conjunctions of conditions on up to {record.settings.depth} of "
        f"{count(len(search.columns), 'column')}, which allows about {power_of_ten(search.log10_rules)} rules for each "
        f"of {count(search.targets, 'target')} (a target is a group with a link). Cut points came from each column "
        "alone, without regard to the protected values. A condition was kept only if it made a difference at the "
        "rule’s own corrected level."
    )
    rows = tuple(
        Row(
            (
                shown(run.protected),
                shown(run.strategy),
                str(run.depth),
                f"{run.rules_evaluated:,}",
                message(run.description),
            )
        )
        for run in search.coverage
    )
    header = ("Protected column", "Strategy", "Depth", "Rules evaluated", "Description")
    return [scope, Table("Every search that was run", header, "ttnnt", rows)] if rows else [scope]


def _correction(record: Record) -> list[Block]:
    settings = record.settings
    blocks: list[Block] = [
        Paragraph(
            "Strength is 1 − e/b, where e is the rate of exceptions among the rows that meet the rule, and b is the "
            "rate of such people in the table. The observed strength is not corrected for selection; only the bound "
            "is. Half of a rule’s share of alpha goes to an upper limit on e and half to a lower limit on b, both "
            "exact (Clopper–Pearson), and the bound is the strength at those limits."
        )
    ]
    if settings.correction == "holdout":
        blocks.append(
            Paragraph(
                "The holdout correction was used. Half of the people were searched, and the bounds come from the other "
                f"half alone. Alpha ({settings.alpha}) was divided equally among the rules carried over (Bonferroni) "
                "for the bounds, and Holm’s method decided which were significant."
            )
        )
    else:
        blocks += [
            Paragraph(
                f"Alpha ({settings.alpha}) was divided among all the rules that could have been returned. Each got"
            ),
            Paragraph(Code(_FORMULA)),
            Paragraph(
                "where depth is the most columns allowed in a rule, length is the number in this one, C counts the "
                "ways to choose them, and each column’s number of possible conditions is weighted by their form. "
                "The shares sum to no more than alpha, so the bounds hold for all rules at once, whichever of them the "
                "search visited."
            ),
        ]
    if settings.rules or any(finding.origin == "user" for finding in record.findings):
        blocks.append(Paragraph(PRESPECIFIED))
    if settings.id:
        unit = f"Rows with the same {shown(settings.id)} counted as one person in the bounds."
    else:
        unit = "Each row counted as a different person: if people appear more than once, the bounds are too high."
    blocks.append(
        Paragraph(f"The bounds assume that people are independent. {unit} No survey weights were applied to them.")
    )
    return blocks


def _use(use: UseSummary) -> list[Block]:
    if use.noise is None:
        noise = "Unchanged rows that were scored again got the same answers."
    else:
        flipped = "" if use.noise.decisions is None else f" and {percent(use.noise.decisions)} of decisions differed"
        noise = (
            f"The model is not repeatable: when {count(use.noise.rows, 'unchanged row')} were scored again, scores "
            f"differed by {amount(use.noise.score)} on average{flipped}. An effect had to exceed that too."
        )
    decisions = f"a net {chosen_percent(use.material_decisions)} of decisions, or " if use.decision_rule else ""
    return [
        Paragraph(
            "People who meet a criterion were taken out of it, and comparable people across the protected line were "
            "put into it. Unless a finding says otherwise, those taken out were given what similar people across the "
            "line have instead. To find it, everyone on their side was matched to the nearest row across the line, by "
            "Gower distance on the other columns; the values that the matches hold in significant excess are the "
            "counterparts. Each person’s new values came from the nearest real row with such a value. All the columns "
            "of a variable changed together, and nothing else did. In both tests the effect is how favourable the "
            "outcome is when the criterion is met, less how favourable it is when not. This measures the model’s "
            "response to its inputs, not what would have happened in a person’s life."
        ),
        Paragraph(
            f"Alpha was divided equally among {count(use.tests, 'rule')} tested, aliases included, giving each "
            f"{use.alpha_each:.3g}. Use was shown when the corrected bound on the effect passed {decisions}"
            f"{use.material_score} standard deviations of the score (one is {amount(use.score_spread)}). The model "
            f"scored {count(use.rows_scored, 'row')} in all. {noise}"
        ),
    ]


def _settings(record: Record) -> Table:
    """Those that the command takes: the usual ones, and the analysis's own."""
    analysis = record.counterfactual or record.individual or record.tradeoffs
    taken = _SETTINGS_TAKEN.get(record.command)
    holders = (record.settings, analysis.settings) if analysis else (record.settings,)
    given = [(field, getattr(holder, field.name)) for holder in holders for field in fields(holder)]
    left_out = {field.name for field in fields(record.settings)} - taken if taken else set()
    rows = []
    for field, value in sorted(given, key=lambda pair: pair[0].name):
        if field.name in left_out:
            continue
        text = visible(json.dumps(value, ensure_ascii=False, default=str))
        rows.append(Row((field.name, Code(text), "" if value == field.default else "changed")))
    return Table("", ("Setting", "Value", "From the default"), "wtw", tuple(rows))

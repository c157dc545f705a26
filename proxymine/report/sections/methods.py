"""The methods annex, which every command's report has."""

import json
from dataclasses import fields

from proxymine.analyses.causal.options import SHARED as COUNTERFACTUAL
from proxymine.analyses.individual.options import SHARED as INDIVIDUAL
from proxymine.analyses.tradeoffs.options import SHARED as TRADEOFFS
from proxymine.record.record import Record
from proxymine.report.document import Section
from proxymine.report.sections import TEMPLATES

_SETTINGS_TAKEN = {"counterfactual": COUNTERFACTUAL, "individual": INDIVIDUAL, "tradeoffs": TRADEOFFS}


def methods(record: Record) -> Section | None:
    return TEMPLATES.section("methods.html", settings=_settings(record))(record)


def _settings(record: Record) -> list[tuple[str, str, bool]]:
    """Each setting that the command takes: its name, its value as JSON, and whether that differs from the default."""
    analysis = record.counterfactual or record.individual or record.tradeoffs
    taken = _SETTINGS_TAKEN.get(record.command)
    holders = (record.settings, analysis.settings) if analysis else (record.settings,)
    given = [(field, getattr(holder, field.name)) for holder in holders for field in fields(holder)]
    left_out = {field.name for field in fields(record.settings)} - taken if taken else set()
    return [
        (field.name, json.dumps(value, ensure_ascii=False, default=str), value != field.default)
        for field, value in sorted(given, key=lambda pair: pair[0].name)
        if field.name not in left_out
    ]

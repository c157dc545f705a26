"""The first half of an audit without access: the search, and a file of rows for the model's holder to score."""

import hashlib
import math
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from proxymine.audit import ask_model, find_proxies
from proxymine.capacity.proxy import Proxy
from proxymine.capacity.results import GRADES
from proxymine.data.export import defuse
from proxymine.dataset import Dataset, open_dataset
from proxymine.errors import InputError
from proxymine.exchange.gaps import pend_gaps
from proxymine.exchange.key import KEY_FILE, Key
from proxymine.exchange.pending import OVER_BUDGET, Pending, Queries
from proxymine.exchange.query_file import FORMAT, QueryFile
from proxymine.files import write_files
from proxymine.models.labels import DIRECTIONS
from proxymine.progress import SILENT, Progress
from proxymine.record.explanations import match_explanations
from proxymine.record.findings import as_finding
from proxymine.record.settings import Settings
from proxymine.rules.rule import Scalar
from proxymine.use.answers import control_rows
from proxymine.use.changes import Change
from proxymine.use.planner import Planner

SEND_FOLDER, QUERY_FILE, NOTE_FILE = "send", "queries.csv", "instructions.txt"
SAMPLE = 500
REPEATS = 100
LESSER_PEOPLE = 200
"""Most people changed each way in a test that cannot end in a red flag."""


def prepare_queries(data: Any, settings: Settings, progress: Progress = SILENT) -> Key:
    if not settings.favourable:
        raise InputError(
            "Say which outcome is favourable, since it is never guessed: --favourable high, low, or a label."
        )
    check_threshold(settings.threshold)
    with open_dataset(data, settings, progress) as dataset:
        return _prepare(dataset, progress)


def _prepare(dataset: Dataset, progress: Progress) -> Key:
    table, settings = dataset.table, dataset.settings
    queries = Queries(table, _columns_to_send(dataset))
    inputs = queries.columns if settings.model_columns else None
    planner = Planner(table, dataset.searched.characteristics, dataset.use_options, inputs)
    sample = planner.people.shuffled[:SAMPLE]
    places = queries.add(Change(sample, {}))
    queries.add(Change(control_rows(table, planner.people.shuffled), {}))
    controls, named = len(queries.places), planner.claimant
    claimant = (named[1], queries.add(Change(np.array([named[0]]), {}))[0]) if named else None
    if (least := len(queries.places) + REPEATS) > settings.query_budget:
        raise InputError(f"The control rows and repeats alone take {least:,} query rows. Raise --query-budget.")

    proxies, record = find_proxies("audit", dataset, None, progress)
    counted = ask_model(dataset, proxies, None, progress)[0].uses
    with progress.step("Choosing comparators"):
        tests, direct = _pend(proxies, planner, queries, settings)
    warnings = planner.warnings()
    if left_out := _left_out(tests, direct):
        if not any(test.taken_out for test in tests) and any(test.use.reason == OVER_BUDGET for test in tests):
            raise InputError(
                f"No test fits in {settings.query_budget:,} query rows. Raise --query-budget, or lower --max-tested."
            )
        warnings.append(f"The query budget left out {left_out:,} of the use tests. Raise --query-budget to make them.")

    room = min(settings.query_budget - REPEATS - len(queries.places), settings.query_budget // 2)
    gaps = tuple(pend_gaps(dataset, queries, room))
    rows, generator = list(queries.places), np.random.default_rng(settings.seed)
    order = generator.permutation([*range(len(rows)), *generator.permutation(len(rows))[:REPEATS]]).tolist()
    known, favoured = (dataset.recorded.known, dataset.recorded.favourable) if dataset.recorded else (sample, None)
    return Key(
        exchange_format=FORMAT,
        record=replace(record, findings=tuple(as_finding(proxy, counted) for proxy in proxies)),
        explanations=match_explanations(dataset.store, proxies, dataset.explanations),
        tests=tests,
        direct=direct,
        sample=places,
        groups=tuple(
            (one.name, group.name, tuple(np.array(places)[np.isin(one.codes[sample], group.classes)].tolist()))
            for one in dataset.searched.characteristics
            for group in one.groups
        ),
        recorded=tuple(bool(favoured[r]) if known[r] else None for r in sample) if favoured is not None else (),
        gaps=gaps,
        claimant=claimant,
        controls=controls,
        warnings=tuple(warnings),
        order=tuple(order),
        sent=QueryFile.of([defuse(name) for name in queries.columns], [rows[place] for place in order]),
    )


def check_threshold(threshold: float | None) -> None:
    if threshold is not None and not math.isfinite(threshold):
        raise InputError(f"--threshold must be a finite number, not {threshold}.")


def _columns_to_send(dataset: Dataset) -> Sequence[str]:
    if named := dataset.settings.model_columns:
        return list(dict.fromkeys(dataset.table.column(name, "--model-column").name for name in named))
    withheld = {dataset.settings.id, dataset.recorded.column if dataset.recorded else None}
    return [name for name in dataset.table.columns if name not in withheld]


def _pend(
    proxies: Sequence[Proxy], planner: Planner, queries: Queries, settings: Settings
) -> tuple[tuple[Pending, ...], tuple[tuple[str, Scalar, Pending], ...]]:
    """The budget goes first to what could be a red flag, then to direct use, then to the lesser grades."""
    budget, few = settings.query_budget - REPEATS, min(settings.max_tested, LESSER_PEOPLE)
    leading, rules = {proxy.capacity for proxy in proxies}, [rule for proxy in proxies for rule in proxy.rules]
    ranked = sorted(rules, key=lambda rule: (GRADES.index(rule.grade), rule not in leading, -rule.strength_bound))
    serious = [rule for rule in ranked if rule.grade == "near-deterministic"]
    direct_plans = [
        one for one in planner.direct(few) if one.protected in map(queries.table.feature_of, queries.columns)
    ]
    most, start = settings.max_tested, len(queries.places)
    while True:
        pending = {rule: queries.pend(planner.plan(rule, most), budget) for rule in serious}
        direct = tuple((one.protected, one.group, queries.pend(one.plan, budget)) for one in direct_plans)
        if most == few or not _left_out(pending.values(), direct):
            break
        most = max(most // 2, few)  # better to test them all on fewer people than to leave one out
        queries.truncate(start)
    for rule in ranked:
        if rule not in pending:
            pending[rule] = queries.pend(planner.plan(rule, few), budget)
    return tuple(pending[rule] for rule in rules), direct


def _left_out(tests: Iterable[Pending], direct: Iterable[tuple[str, Scalar, Pending]]) -> int:
    return sum(test.use.reason == OVER_BUDGET for test in (*tests, *(test for *_, test in direct)))


def check_unused(folder: Path) -> None:
    if (folder / KEY_FILE).exists():
        raise InputError(
            f"{folder} already holds a key, and without it the answers to its query file could not be read. "
            "Choose another folder, or delete that one yourself."
        )


def write_exchange(key: Key, folder: Path) -> None:
    """The key goes last: a folder that has one is complete."""
    check_unused(folder)
    write_files(folder / SEND_FOLDER, {QUERY_FILE: key.sent.text, NOTE_FILE: instructions(key, QUERY_FILE)})
    write_files(folder, {KEY_FILE: key.to_json()})


def instructions(key: Key, name: str) -> str:
    sent, favourable = key.sent, key.record.settings.favourable
    answer = (
        "the model's score for that row, as a number and unrounded"
        if favourable in DIRECTIONS
        else f"the model's decision for that row, such as {favourable}"
    )
    steps = [
        "Run the model on every row, as it is run in practice and with the same version throughout. An empty cell "
        "is a missing value. Score every row, even one that looks unusual or repeats another.",
        f"In the last column, {sent.header[-1]}, write {answer}.",
        f"Change nothing else, and keep the column {sent.header[0]}. Do not add, remove or sort rows.",
        "Return the file as CSV in UTF-8, with the name and version of the model and the date on which it was run.",
    ]
    guarded = [
        title
        for title, cells in zip(sent.header, zip(sent.header, *sent.rows, strict=True), strict=True)
        if any(cell.startswith("'") and defuse(cell[1:]) == cell for cell in cells)
    ]
    if guarded:
        steps.insert(
            0,
            f"In {', '.join(guarded)}, text that starts with =, +, - or @ has an apostrophe before it, so that no "
            "spreadsheet runs it as a formula. Remove that apostrophe before scoring.",
        )
    paragraphs = [
        f"How to score {name}",
        f"The file has {len(sent.rows):,} rows. Some are real records and some are not, so base no decision about a "
        "person on them. Treat the file as personal data.",
        *(f"{number}. {step}" for number, step in enumerate(steps, start=1)),
        "If you use a spreadsheet, import every column as text. Otherwise it may drop the zeros at the start of a "
        "code or shorten a long number, and the file will have to be scored again.",
        f"Query file format {FORMAT}. SHA-256 of the file as sent: {hashlib.sha256(sent.text.encode()).hexdigest()}",
    ]
    return "\n\n".join(textwrap.fill(paragraph, 78) for paragraph in paragraphs) + "\n"

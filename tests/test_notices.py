"""Errors and warnings are data, which each front words for its own reader."""

import ast
import json
import pickle
import re
from dataclasses import replace
from pathlib import Path
from string import Formatter

import pandas as pd
import pytest

import proxymine
from proxymine import InputError, ModelError
from proxymine.app.job import Job
from proxymine.app.problems import problem_from
from proxymine.cli.main import make_parser
from proxymine.notices import Notice, Setting, joined
from proxymine.record.storage import read_record, to_json
from proxymine.report.wording import cautions, warnings
from tests.report import records
from tests.test_public import commands_of

PACKAGE = Path(proxymine.__file__).parent
AWKWARD = "--id {id} {} {0!r"
NOT_UTF8 = "The file is not UTF-8, so it was read as Windows-1252."
FLAG = re.compile(r"(?<![\w-])--[a-z]")
MAKER = re.compile(r"(?:Notice|Unstated|(?:Input|AmbiguousColumn|Model|BatchTooLarge)Error)(\.of)?")
COMMAND_LINES = ("cli/", "app/job.py", "app/launch.py", "gate/text.py", "gate/statements.py")
"""These declare the flags, or write whole commands for a user or the page to run."""


def test_a_notice_is_worded_for_each_reader():
    notice = Notice("Line 3 is odd.", "Give {skip_line=} or {decimal=comma}, or raise {depth} to {:,}.", 3, 1000)
    assert notice == "Line 3 is odd. Give --skip-line 3 or --decimal comma, or raise --depth to 1,000."
    assert notice.remedies == (Setting("skip_line", "3"), Setting("decimal", "comma"), Setting("depth"))
    assert notice.cause() == "Line 3 is odd."
    assert Notice.of("To fit {query_budget}, less ran.").cause() == "To fit the “query budget” setting, less ran."


def test_the_users_text_is_never_rewritten():
    inner = InputError(f"Column {AWKWARD} is odd.", "Give {keep=} for {!r} or {}.", AWKWARD, AWKWARD, AWKWARD)
    notice = Notice.of("In {}: {}", AWKWARD, inner)
    assert notice.settings == (Setting("keep", AWKWARD),)
    assert notice.worded(lambda setting: "it").count(AWKWARD) == 4


def test_of_joined_notices_the_page_asks_about_the_first():
    both = joined("\n", [Notice("One.", "Give {keep=a}."), Notice("Two.", "Give {text=b}.")])
    assert both == "One. Give --keep a.\nTwo. Give --text b."
    assert (both.cause(), both.remedies) == ("One.", (Setting("keep", "a"),))


def test_a_notice_survives_pickling_and_json():
    error = ModelError(AWKWARD, "Give {keep=}.", "a b", kind="odd", column="a b")
    pickled = pickle.loads(pickle.dumps(error))
    assert (type(pickled), str(pickled)) == (ModelError, f"{AWKWARD} Give --keep 'a b'.")
    for notice in (pickled.notice, Notice.from_parts(**json.loads(json.dumps(vars(error.notice))))):
        assert (notice, notice.remedies) == (error.notice, (Setting("keep", "a b"),))
        assert (notice.kind, notice.column) == ("odd", "a b")


def doubtful_table(folder):
    table = pd.DataFrame({"sex": ["F", "M"] * 20, AWKWARD: ["1,234", "2,345", "3,456", "4,567"] * 10})
    table.to_csv(folder / "table.csv", sep=";", index=False)
    return folder / "table.csv"


def test_python_proposes_keywords_with_their_values(tmp_path):
    with pytest.raises(InputError) as raised:
        proxymine.mine(doubtful_table(tmp_path), "sex")
    assert str(raised.value).startswith(f"Column {AWKWARD!r} has numbers")
    assert "Give `decimal='point'` or `decimal='comma'`" in str(raised.value)


def test_the_page_gets_its_question_from_the_child_process_as_data(tmp_path):
    job = Job(["mine", "t.csv", "--protected=sex"], {"t.csv": doubtful_table(tmp_path).read_bytes()}, tmp_path)
    job.process.wait()
    problem = problem_from(job.error, "questions")
    assert job.stages and problem.field == "questions"
    assert problem.message.startswith(f"Column {AWKWARD!r} has numbers") and "Give" not in problem.message
    offered = [(remedy.setting, *remedy.values) for remedy in problem.remedies]
    assert offered == [("decimal", "point"), ("decimal", "comma"), ("categorical", AWKWARD)]


def test_a_problem_goes_beside_the_field_of_its_setting():
    problem = problem_from(Notice.of("{!r} is named both by {control} and by {protected}.", "sex"), "run")
    assert (problem.field, problem.remedies) == ("controls", ())
    assert problem.message == "'sex' is named both by the factors to weigh and by the groups to compare."


def windows_table(folder):
    table = pd.DataFrame({"sex": ["F", "M"] * 100, "club": ["café", "rowing", "choir", "café"] * 50})
    table.to_csv(folder / "table.csv", index=False, encoding="cp1252")
    return folder / "table.csv"


def test_a_saved_record_words_its_warnings_for_the_terminal_and_for_page_one(tmp_path):
    result = proxymine.audit(windows_table(tmp_path), "sex", model=lambda rows: rows.sex == "M", favourable="high")
    content = json.loads(to_json(result.record))
    (tmp_path / "findings.json").write_text(json.dumps(content))
    saved = read_record(tmp_path)
    assert saved.notices == result.record.notices
    assert any("--encoding" in warning for warning in content["warnings"])
    assert NOT_UTF8 in cautions(saved, plain=True) and "--" not in " ".join(cautions(saved, plain=True))
    (repeat,) = set(warnings(saved)) - set(cautions(saved))
    assert "'sex' as input" in repeat

    del content["notices"]  # as an earlier release wrote it
    (tmp_path / "findings.json").write_text(json.dumps(content))
    assert cautions(read_record(tmp_path), plain=True) == warnings(saved)


def test_a_query_files_key_keeps_its_notices(tmp_path):
    sent = pd.read_csv(proxymine.write_queries(windows_table(tmp_path), "sex", out=tmp_path / "q", favourable="high"))
    sent.assign(model_score=sent.club.str.len()).to_csv(tmp_path / "returned.csv", index=False)
    record = proxymine.finish_audit(tmp_path / "q", tmp_path / "returned.csv").record
    assert NOT_UTF8 in cautions(record, plain=True)


def test_a_public_copy_hides_small_counts_in_both_wordings():
    record = records.everything()
    warning = Notice("Only 3 rows were read.", "Check {sheet}.")
    public = replace(record, warnings=(warning,), settings=replace(record.settings, min_cell=10))
    for said in (warnings(public)[-1], warnings(public, plain=True)[-1]):
        assert said.startswith("Only fewer than 10 rows")


def sources():
    """Each file of the package, with all the nodes of its syntax tree."""
    for file in sorted(PACKAGE.rglob("*.py")):
        yield file.relative_to(PACKAGE).as_posix(), list(ast.walk(ast.parse(file.read_text())))


def flags_by_hand(file, tree):
    docstrings = [node.value for node in tree if isinstance(node, ast.Expr)]
    declared = [node.value for node in tree if isinstance(node, ast.keyword) and node.arg == "flag"]
    if file.startswith(COMMAND_LINES):
        tree = [part for node in tree if isinstance(node, ast.Raise) for part in ast.walk(node)]
    texts = (node for node in tree if isinstance(node, ast.Constant) and isinstance(node.value, str))
    for text in texts:
        if FLAG.search(text.value.replace("--help", "")) and text not in docstrings and text not in declared:
            yield f"{file}:{text.lineno}"


def faulty_templates(file, tree, settings):
    for call in (node for node in tree if isinstance(node, ast.Call)):
        maker = MAKER.fullmatch(ast.unparse(call.func))
        if not maker or not (arguments := call.args[0 if maker[1] else 1 :]):
            continue
        template, *values = arguments
        if isinstance(template, ast.JoinedStr):
            yield f"{file}:{call.lineno} has an f-string as its template"
        elif isinstance(template, ast.Constant):
            fields = [field for _, field, _, _ in Formatter().parse(template.value) if field is not None]
            if unknown := {field.partition("=")[0] for field in fields} - {"", *settings}:
                yield f"{file}:{call.lineno} names {unknown}"
            wanted = sum(not field or field.endswith("=") for field in fields)
            if wanted != len(values) and not any(isinstance(value, ast.Starred) for value in values):
                yield f"{file}:{call.lineno} takes {wanted} values"


def test_no_message_spells_a_flag_by_hand():
    """Write ``{max_cuts}`` in a notice's template, as docs/development.md shows."""
    assert list(flags_by_hand("new.py", list(ast.walk(ast.parse('warn(f"{name} needs --id.")'))))) == ["new.py:1"]
    assert [place for file, tree in sources() for place in flags_by_hand(file, tree)] == []


def test_every_template_names_real_settings_and_gets_its_values():
    flags = (flag for parser in commands_of(make_parser()) for flag in parser._option_string_actions)
    settings = {flag.removeprefix("--").replace("-", "_") for flag in flags}
    wrong = ast.parse('InputError("A.", f"{name}"); Notice.of("{dpeth}"); InputError.of("{keep=} {}", name)')
    assert len(list(faulty_templates("new.py", list(ast.walk(wrong)), settings))) == 3
    assert [fault for file, tree in sources() for fault in faulty_templates(file, tree, settings)] == []

"""The page's four steps. What depends on the table is filled in from ``forms``."""

from pathlib import Path
from typing import Any

from htmltools import Tag, TagChild
from shiny import ui
from shiny.types import NavSetArg

from proxymine.app.guard import MOST_MEGABYTES, TOO_LARGE

EXAMPLES = {"hiring": "Hiring decisions", "pay": "Pay", "loans": "Loans, with a scorecard"}
STEPS = {
    "table": ("table", "sheet", "count_columns", "resume", "saved"),
    "questions": ("questions", "protected", "wanted", "controls", "by", "ignore", "id"),
    "evidence": ("card", "model_better", "run"),
    "report": ("report",),
}
"""The fields of each step that can have a problem beside them."""
DOWNLOADS = {"pdf": "PDF", "docx": "Word", "html": "HTML", "record": "The record"}
_LAWS = {"eu-uk": "EU and UK", "eu": "EU", "uk": "UK", "us": "United States"}


def page() -> Tag:
    here = Path(__file__).parent
    return ui.page_fluid(
        ui.include_css(here / "page.css", method="inline"),
        ui.busy_indicators.use(spinners=False),
        ui.tags.header(
            ui.h1("proxymine"),
            ui.p("Find the gap between groups, and what carries it. Nothing leaves this computer."),
            data_most_bytes=MOST_MEGABYTES * 10**6,
            data_too_large=TOO_LARGE,
        ),
        ui.tags.main(ui.navset_underline(_table(), _questions(), _evidence(), _report(), id="step")),
        ui.include_js(here / "page.js", method="inline"),
        title="proxymine",
        lang="en",
    )


def problem_beside(field: str) -> Tag:
    return ui.output_ui(f"problem_{field}", role="alert")


def unanswered(
    id: str, question: str, choices: dict[str, str], answer: str | None = None, *, inline: bool = False
) -> Tag:
    """Radio buttons of which none is chosen for the user."""
    selected: Any = answer or []
    return ui.input_radio_buttons(id, question, choices, selected=selected, inline=inline)


def optional_number(id: str, question: str, answer: Any = None) -> Tag:
    return ui.input_numeric(id, question, answer)


def hint(text: str) -> Tag:
    return ui.p(text, class_="hint")


def _card(title: str, *content: TagChild) -> Tag:
    return ui.tags.section(ui.h2(title), *content)


def _button(id: str, label: str) -> Tag:
    return ui.input_action_button(id, label, class_="btn-primary")


def _table() -> NavSetArg:
    examples = (ui.input_action_button(f"example_{name}", label) for name, label in EXAMPLES.items())
    rows = {"people": "One person or case", "counts": "A number of people"}
    return ui.nav_panel(
        "1. The table",
        _card(
            "Bring a table",
            ui.input_file(
                "table", f"A spreadsheet, or a CSV, Parquet, Stata, SPSS or SAS file, of up to {MOST_MEGABYTES} MB"
            ),
            ui.div(ui.span("Or try a made-up example:"), *examples, class_="row-of"),
            ui.output_ui("sheets"),
            problem_beside("sheet"),
            problem_beside("table"),
            ui.output_ui("corrected"),
        ),
        ui.panel_conditional(
            "output.has_table === 'yes'",
            _card(
                "How it was read",
                ui.output_ui("columns"),
                ui.input_radio_buttons("rows", "What does each row stand for?", rows, inline=True),
                ui.panel_conditional("input.rows === 'counts'", ui.output_ui("counts")),
                problem_beside("count_columns"),
                _button("to_questions", "Next: the questions"),
            ),
        ),
        ui.div(ui.output_text("has_table"), hidden=""),
        ui.tags.details(
            ui.tags.summary("The answers to my query file have come back"),
            ui.input_file("key", "The key that you kept (key.json)"),
            ui.input_file("returned", "The file that came back"),
            hint("Bring the same table above too, if you have it. A second query file can then be offered."),
            problem_beside("resume"),
            _button("resume", "Finish the audit"),
        ),
        ui.tags.details(
            ui.tags.summary("Open a saved record"),
            ui.input_file("saved", "The record (findings.json)"),
            problem_beside("saved"),
        ),
        value="table",
    )


def _questions() -> NavSetArg:
    return ui.nav_panel(
        "2. The questions",
        _card(
            "What should be compared?",
            problem_beside("questions"),
            ui.output_ui("questions"),
            ui.input_radio_buttons("jurisdiction", "Whose law should the report set out?", _LAWS, inline=True),
            _button("to_evidence", "Next: what else you have"),
        ),
        value="questions",
    )


def _evidence() -> NavSetArg:
    routes = {
        "mine": "Nothing more",
        "audit": "The scorecard that made the decisions",
        "queries": "A way to have the other side run its model on a file",
    }
    better = {"high": "A higher score", "low": "A lower score", "word": "One answer in words, such as “approved”"}
    return ui.nav_panel(
        "3. What else you have",
        _card(
            "What else do you have?",
            ui.input_radio_buttons("route", "With a scorecard or queries, the report can show what is used.", routes),
            ui.panel_conditional(
                "input.route === 'audit'",
                ui.input_file("card", "The scorecard, as CSV or Excel, with the columns attribute, band and points"),
                ui.output_text("card_name"),
                problem_beside("card"),
            ),
            ui.panel_conditional(
                "input.route !== 'mine'",
                unanswered("model_better", "Which of its answers would a person want?", better),
                ui.panel_conditional("input.model_better === 'word'", ui.input_text("model_word", "That answer")),
                problem_beside("model_better"),
                optional_number("model_cut", "At which score does the decision change, if you know?"),
            ),
            problem_beside("run"),
            _button("run", "Run"),
        ),
        value="evidence",
    )


def _report() -> NavSetArg:
    details = {"title": "Case title", "reference": "Reference", "author": "Author", "date": "Date"}
    return ui.nav_panel(
        "4. The report",
        ui.output_ui("progress", role="status"),
        ui.panel_conditional("output.stage === 'running'", ui.input_action_button("cancel", "Cancel the run")),
        ui.output_ui("queries"),
        ui.panel_conditional(
            "output.stage === 'report'",
            _card(
                "Download the report",
                ui.div(
                    *(ui.input_text(f"filing_{name}", f"{label} (optional)") for name, label in details.items()),
                    class_="grid-of",
                ),
                ui.input_checkbox(
                    "filing_expert", "Add marked places for an expert’s qualifications, declaration and signature"
                ),
                ui.div(
                    *(ui.download_button(f"get_{name}", label) for name, label in DOWNLOADS.items()), class_="row-of"
                ),
                problem_beside("report"),
            ),
            ui.output_ui("report"),
        ),
        ui.div(ui.output_text("stage"), hidden=""),
        value="report",
    )

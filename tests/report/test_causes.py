"""Gaps, drivers and causes, in every output."""

import io
import re
from dataclasses import replace
from pathlib import Path

import pytest
from pypdf import PdfReader

from proxymine.cli.terminal import show_summary
from proxymine.models.results import CardLine
from proxymine.report.assembly import assemble, render_html, render_notebook
from proxymine.report.formats import render
from proxymine.rules.rule import Condition
from tests.report import records
from tests.report.test_claimant import terminal
from tests.report.test_html import Page, bullet, html_of, in_order, page_one, text_of
from tests.report.test_suppression import hiding

SCORES = {"rate": None, "reference_rate": None, "ratio": None, "ratio_interval": None, "shortfall": None}


def page_of(record, cause):
    return Page(re.search(rf'<section id="{cause}".*?</section>', html_of(record), re.DOTALL)[0]).text


def pictures(record):
    return [Page(block.findtext("picture")).text for block in assemble(record).front if block.tag == "figure"]


def husband(**changes):
    return records.record(records.finding(use=records.shown(), flag="red"), **changes)


def test_page_one_answers_its_questions_with_one_picture_and_no_ids():
    record = records.everything()
    record = replace(record, characteristics=(replace(record.characteristics[0], rows_left_out=321),))
    front = page_one(record)
    questions = "How do the groups compare?", "What carries it?", "a proxy?"
    assert in_order(page_one(husband(disparity=record.disparity)), *questions)
    assert in_order(front, "women", "32% of the rate for men", "8.3% against 25.9%", "statistically significant")
    assert not pictures(record)  # three red flags take its room
    (picture,) = pictures(husband(disparity=record.disparity))
    assert in_order(picture, "The whole gap", "marital-status", "relationship (proxy", "17.6", "12.3", "7.0", "−1.7")
    assert in_order(front, "claimant?", "0.480", "0.520", "Left out", "321 records", "842 records")
    assert not re.search(r"\b[CF]\d|--[a-z]| = ", front)


def test_what_carries_the_gap_comes_before_a_red_flag_that_harms_the_other_side():
    red = records.record(records.finding(use=records.shown(), flag="red"), disparity=(records.gap(),))
    carrying = replace(records.statistical(use=records.shown(), flag="amber"), id="F2")
    amber = replace(
        red.causes[0], id="C2", flag="amber", harmed=("Female",), columns=("marital-status",), findings=(1,)
    )
    record = replace(red, findings=(*red.findings, carrying), causes=(*red.causes, amber))
    assert in_order(page_one(record), "Yes.", "Amber flag", "Red flag", "of men", "though they fare better overall")
    small = replace(record, causes=(record.causes[0], replace(record.causes[1], columns=("age",))))
    assert in_order(page_one(small), "not shown to carry much", "Red flag", "has 1 amber flag")
    assert "Amber flag" not in page_one(small)


def test_the_claimants_worst_result_can_come_from_a_computed_proxy(capsys):
    proxy = records.computed(use=replace(records.shown(), claimant=records.but_for(0.48, 0.9)))
    record = records.changed(records.everything(), (proxy,))
    for text in (page_one(record), Page(render_notebook(record)).text, terminal(record, capsys)):
        assert in_order(text, "laimant", "what the model works out from", "0.900")


def test_each_kind_of_cause_has_a_page():
    record = records.everything()
    pages = {one.kind: page_of(record, one.id) for one in record.causes if one.flag == "red"}
    assert in_order(pages["rule"], "relationship", 'relationship == "Husband"', "by 7.0", "opposite ways", "F1")
    assert in_order(pages["computed"], "retires minus born", "8,003 records", "all but 3", "cut", "retires and born")
    assert in_order(pages["input"], "sex itself", "disadvantage of women", "direct use")
    unflagged = {cause.id for cause in record.causes if cause.flag == "none"}
    assert unflagged and unflagged.isdisjoint(Page(html_of(record)).values("id"))


def test_page_one_says_when_a_flag_runs_against_the_gap():
    assert "Husband" in bullet(husband(disparity=(records.gap(),)), "fare better overall")
    assert "fare better overall" not in page_one(husband(disparity=(records.gap(6000),)))


def test_a_red_input_is_never_summed_up_as_no_flag():
    direct = records.everything().use
    front = page_one(records.record(records.statistical(), use=direct))
    assert in_order(front, "uses sex itself", "Red flag") and "raised no flag" not in front


def test_a_report_like_the_demos_has_at_most_six_pages_before_its_annexes():
    record = records.changed(records.everything(), findings=records.record(*records.separate(5)).findings)
    pages = [page.extract_text().split() for page in PdfReader(io.BytesIO(render(record, "pdf"))).pages]
    starts = [words[0] for words in pages]
    assert starts[1:3] == ["Contents", "1"] and starts.index("Annex") <= 6


def test_recorded_decisions_and_scores_need_no_model():
    decided = records.gap(source="decisions", drivers=())
    record = records.record(audited=False, disparity=(decided,), decisions=records.everything().decisions)
    assert in_order(page_one(record), "On record, women", "32% of the rate", "No model", "hired = yes")
    assert len(pictures(record)) == 1
    means = {"mean_score": 5.4, "reference_mean_score": 3.7, "standardised_difference": -0.61}
    scored = replace(decided, gap=-1.7, gap_interval=(-1.9, -1.5), **SCORES, **means)
    front = page_one(records.record(audited=False, disparity=(scored,)))
    assert in_order(front, "On record", "for women", "than for men", "5.40 against 3.70")
    assert "favourable decision" not in front


@pytest.mark.parametrize("limit", [0, 10])
@pytest.mark.parametrize(("favoured", "by_chance"), [(250, True), (225, False)])
def test_only_a_gap_that_chance_could_explain_is_called_so(favoured, by_chance, limit):
    record = hiding(records.record(disparity=(records.gap(favoured - 10 * by_chance, 1000),)), limit)
    assert ("Chance could" in page_one(record)) == by_chance


def test_a_scorecards_proxy_is_costed_in_points():
    use = records.shown("group", records.direction(-14.0, lost=310), records.direction(-14.0, lost=95))
    record = records.record(records.finding(use=use, flag="red"))
    card = replace(record, model=replace(record.model, points=True))
    assert "cost 14 points" in page_of(card, "C1")
    assert "14 points" not in text_of(record)


def test_a_flag_on_a_scorecard_quotes_its_line_and_counts_whom_it_costs():
    record = husband()
    line = CardLine(columns=("relationship",), text="relationship, Husband: −14 points", rows=19_716, lose=1203)
    card = (replace(line, rules=(record.findings[0].text,)), replace(line, text="another line", lose=5000))
    front = page_one(replace(record, use=replace(record.use, card=card)))
    assert in_order(front, "“relationship, Husband: −14 points”", "19,716 people", "costs 1,203 of them")
    assert "An estimated" in page_one(record) and "An estimated" not in front


def test_a_record_of_the_first_release_keeps_its_flags(capsys):
    record = records.first_release(records.finding(use=records.shown(), flag="red"))
    assert not record.causes
    for text in (page_one(record), Page(render_notebook(record)).text, terminal(record, capsys)):
        assert in_order(text.lower(), "red", "close proxy", "husband")


LABELS = (
    "sex :: gender",
    "sex=Female :: mothers",
    "sex=Male :: fathers",
    "relationship :: household role",
    "relationship=Husband :: married man",
    "relationship=Wife :: married woman",
    "retires :: pension year",
)


def test_labels_reach_sentences_tables_and_charts_but_not_exact_rules():
    record = records.everything()
    html = render(record, "html", labels=LABELS).decode()
    assert 'relationship == "Husband"' in Page(html).text
    words = Page(re.sub(r"<code>.*?</code>", "", html.split('<section id="methods"')[0]))
    tables = Page(html[html.index('<section id="associations"') :])
    text = " ".join((words.text, *words.values("aria-label"), tables.text))
    assert all(label.split(" :: ")[1] in text for label in LABELS)
    assert not re.findall(r".{,30}(?:relationship|Husband|Wife|Female|Male|retires|whose sex|for sex|sex:).{,30}", text)


def labelled(record):
    return replace(record, settings=replace(record.settings, labels=LABELS))


def test_labels_reach_the_terminal_and_the_notebook(capsys):
    record = labelled(records.audit())
    screen = terminal(record, capsys)
    assert "all but 1 belong to fathers" in screen
    for text in (screen, Page(render_notebook(record)).text):
        assert in_order(text, "mothers", "fathers", "household role")
        assert not re.search("sex|Male|Female", text)


def test_markdown_has_the_gap_the_pictures_and_the_causes():
    record = records.everything()
    text = render(husband(disparity=record.disparity), "markdown").decode()
    assert in_order(
        " ".join(text.split()), "32% of the rate", "![Bar chart", "carries 12.3", "[See section 1.](#C", 'id="C1"'
    )
    assert "![Two histograms" in render(record, "markdown").decode()
    assert in_order(text, "| “Female” | 16,192 | 8.3% | 0.32", "0.30 to 0.35", "| −17.6")


def test_the_terminal_is_tidy_at_80_columns(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    towns = tuple(f"Townsville{n}" for n in range(30))
    long = records.finding(Condition("town", "in", towns), use=replace(records.shown(), roles=()), flag="red")
    record = records.everything()
    show_summary(records.changed(record, findings=(*record.findings, replace(long, id="F9"))), Path("out"))
    printed = capsys.readouterr().out
    assert all(len(line) <= 80 and line == line.rstrip() for line in printed.splitlines())
    assert len(printed.splitlines()) <= 20 and "Townsville" not in printed


def test_the_terminal_and_the_notebook_tell_the_story_of_page_one(capsys):
    record = records.everything()
    for text in (page_one(record), Page(render_notebook(record)).text, terminal(record, capsys)):
        assert in_order(text, "8.3% against 25.9%", "Changing sex", "laimant")


def with_few(few):
    """The group's favourable decisions, a computed proxy's exceptions and those who lose by a rule are all ``few``."""
    test = records.direction(-0.036, people=200, lost=few)
    use = records.shown("group", test, test)
    gap = records.gap(few, 100)
    sole = replace(gap.drivers[0], part=gap.gap, interval=gap.gap_interval)
    finding = records.finding(use=use, flag="red")
    return records.record(finding, proxies=(records.computed(few),), disparity=(replace(gap, drivers=(sole,)),))


def test_no_gap_or_cause_gives_a_hidden_count_away():
    assert len({with_few(few).causes[-1].people_harmed for few in (1, 8)}) == 2
    for output in (render_html, render_notebook):
        assert len({output(hiding(with_few(few))) for few in (1, 4, 8)}) == 1
    assert in_order(page_one(hiding(with_few(1))), "less often than men", "What carries", "all or nearly all")


def test_a_public_copy_gives_no_estimate_of_the_people_harmed():
    test = records.direction(-0.036, people=1000, lost=300)
    record = records.record(records.finding(use=records.shown("group", test, test), flag="red"))
    assert "An estimated" in page_one(record) and "An estimated" not in text_of(hiding(record))


def test_a_rate_that_is_rounded_too_far_is_not_drawn():
    record = records.record(
        disparity=tuple(replace(one, drivers=()) for one in (records.gap(), records.gap(8, 32, group="Other")))
    )
    assert "Other" in pictures(record)[0]
    assert "Other" not in pictures(hiding(record))[0]

import pickle
import re
import subprocess
import sys
from dataclasses import replace
from functools import cache
from html.parser import HTMLParser
from importlib.resources import files
from xml.etree import ElementTree

import pytest

from proxymine.capacity.results import Sample
from proxymine.report.assembly import assemble, render_html, render_notebook
from proxymine.report.document import plain
from tests.report import records
from tests.report.records import many

SCRIPT = f"<script>{files('proxymine.report').joinpath('templates/page/page.js').read_text(encoding='utf-8')}</script>"
HOSTILE = "<script>alert(1)</script>\"'><img src=//x onerror=y> {{7*7}} &amp; \x00\x1b\u202e\ud800"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.pieces = [], []
        self.feed(re.sub(r"<style>.*?</style>", "", html.replace(SCRIPT, "", 1), flags=re.DOTALL))
        self.text = " ".join(" ".join(self.pieces).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.pieces.append(data)

    def values(self, attribute):
        return [attributes[attribute] for _, attributes in self.tags if attribute in attributes]


@cache
def _rendered(pickled):
    return render_html(pickle.loads(pickled))


def html_of(record):
    """Many tests read the same few reports."""
    return _rendered(pickle.dumps(record))


def text_of(record):
    return Page(html_of(record)).text


def section(record, anchor):
    return next(part for part in assemble(record).sections if part.get("id") == anchor)


def bullet(record, key):
    """The one bullet on page one that has the key word."""
    bullets = (plain(item) for block in assemble(record).front for item in block.iter("li"))
    (found,) = (text for text in bullets if key in text)
    return found


def in_order(text, *facts):
    return re.search(".*".join(map(re.escape, facts)), text) is not None


def page_one(record):
    return Page(html_of(record).split("<nav")[0]).text


RECORDS = {
    "audit": records.audit(),
    "everything": records.everything(),
    "nothing found": records.record(),
    "bare": records.record(audited=False, associations=(), predictions=()),
    "mine": records.record(records.finding(), records.statistical(), audited=False),
    "failed model": records.record(records.finding(), use=None, model_error="It raised\nKeyError"),
    "crowded": records.record(*records.separate(7), *many(193, use=records.UNUSED, flag="none")),
    "first release": records.first_release(records.finding(use=records.shown(), flag="red"), records.statistical()),
}
every_record = pytest.mark.parametrize("record", RECORDS.values(), ids=RECORDS)


@every_record
def test_the_page_is_self_contained_and_every_finding_can_be_reached(record):
    page = Page(html := html_of(record))
    ids = page.values("id")
    assert len(ids) == len(set(ids))
    assert {finding.id for finding in record.findings} <= set(ids)
    assert set(page.values("href")) <= {f"#{anchor}" for anchor in ids}
    assert not page.values("src")
    assert not re.search(r"<script|<link|url\(|@import", html.replace(SCRIPT, "", 1))


@every_record
def test_it_passes_no_judgement_and_page_one_states_its_limits(record):
    assert not re.search(r"fair|complian|lawful|illegal", text_of(record), re.IGNORECASE)
    assert "It clears nothing" in page_one(record)


def test_page_one_states_or_counts_every_red_flag():
    front = page_one(RECORDS["crowded"])
    assert all(f"town {number}." in front for number in range(3))
    assert bullet(RECORDS["crowded"], "why a proxy goes with a group")
    assert f"{7 - front.count('Red flag')} more red flag" in front or front.count("Red flag") == 7


def test_page_one_says_that_the_model_failed():
    assert in_order(page_one(RECORDS["failed model"]), "not be tested", "It raised KeyError")


@pytest.mark.parametrize("render", [render_html, render_notebook])
def test_hostile_text_stays_text(render):
    def structure(page):
        return [(tag, sorted(attributes)) for tag, attributes in page.tags]

    harmless = records.with_every_text(records.everything(), lambda text: "x" * len(HOSTILE) + text)
    html = render(records.with_every_text(records.everything(), lambda text: HOSTILE + text))
    assert structure(Page(html.split("<nav")[-1])) == structure(Page(render(harmless).split("<nav")[-1]))
    assert not {"script", "img"} & {tag for tag, _ in Page(html).tags}
    assert "<script>alert(1)</script>" in Page(html).text
    assert not re.search("[\x00\x1b\u202e\ud800]", html)


def test_figures_are_well_formed_svg_with_text_alternatives():
    html = render_html(records.with_every_text(records.audit(), lambda text: HOSTILE + text))
    pictures = re.findall(r"<svg.*?</svg>", html)
    assert len(pictures) == 3 == Page(html).values("role").count("img")
    assert {ElementTree.fromstring(svg).tag for svg in pictures} == {"{http://www.w3.org/2000/svg}svg"}
    assert any("meet the criterion: 99.99%" in label for label in Page(html).values("aria-label"))


def test_a_finding_shows_its_table_and_never_rounds_an_exception_away():
    text = text_of(records.record(records.finding(), audited=False))
    for row in ("criterion 19,715 1 19,716", "not 12,935 16,191 29,126", "Total 32,650 16,192 48,842"):
        assert row in text
    assert "strength is 0.999" in text
    assert "at least 0.997" in text
    assert "100%" not in text


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"outside": 0, "use": records.shown()}, ("correspondence For men", "counts fit", "nobody else")),
        ({"outside": 0}, ("only once", "side is known")),
        ({"use": records.shown()}, ("not strictly fit", "1 exception")),
        ({"outside": 0, "use": records.shown("others")}, ("12,935 records of men", "do not fit")),
        ({"inside": records.MEN, "use": records.shown("others")}, ("All who do not", "are women", "counts fit")),
        ({"outside": 4000, "grade": "statistical"}, ("merely statistical",)),
        ({"inside": 23, "outside": 0, "grade": "too-few-rows"}, ("too few records", "to rely on")),
    ],
)
def test_exact_correspondence_turns_on_who_is_disadvantaged(changes, words):
    readings = text_of(records.record(records.finding(**changes))).split("UK", 1)[1][:400]
    assert in_order(readings, *words)


def test_evidence_on_the_other_side_is_reported():
    text = text_of(records.audit())
    assert "1 of 4 against" in text and "“Own-child” (+0.0730)" in text
    assert "relationship" in bullet(records.audit(), "reversed")
    assert "F3" in text.split("not shown to use")[1][:120]


@pytest.mark.parametrize("make", [records.finding, records.statistical])
def test_a_rule_of_the_users_carries_its_condition_beside_it(make):
    def body(origin):
        return text_of(records.record(make(origin=origin))).split("Software produced")[0]

    assert "before seeing the data" in body("user")
    assert "before seeing the data" not in body("search")


def test_the_annex_describes_the_correction_that_was_used():
    record = records.record(records.finding(sample=Sample(covered=9800, exceptions=0, total=24_421, barred=8000)))
    holdout = text_of(replace(record, settings=replace(record.settings, correction="holdout")))
    assert "Bonferroni" in holdout
    assert "C(columns, length)" not in holdout
    assert in_order(holdout, "24,421 people", "9,800 met")
    assert "C(columns, length)" in text_of(record)


def test_grades_are_printed_as_they_were_set():
    record = records.record()
    text = text_of(replace(record, settings=replace(record.settings, deterministic_strength=0.975, alpha=0.001)))
    assert "0.975 or more" in text
    assert "at most 0.1%" in text


def test_scores_without_decisions_or_bounds_still_render():
    test = records.direction(0.0, decided=False)
    test = replace(test, effect=replace(test.effect, low=None, high=None))
    record = records.record(records.finding(use=replace(records.UNUSED, taken_out=test)))
    use = replace(record.use, score_spread=0.0, decision_rule=None, selection_rate=None)
    text = text_of(replace(record, use=use))
    assert "too few to say" in text
    assert "favourable decision" not in text


@every_record
def test_notebook_styles_do_not_leak(record):
    html = render_notebook(record)
    css = re.sub(r"/\*.*?\*/", "", re.search(r"<style>(.*?)</style>", html, re.DOTALL)[1])
    selectors = [selector.strip() for group in re.findall(r"([^{}]+)\{", css) for selector in group.split(",")]
    assert selectors
    assert all(selector.startswith(".proxymine") for selector in selectors)
    assert not Page(html).values("id") + Page(html).values("href")


@pytest.mark.parametrize("name", ["{{ 7 * 7 }}", "{% raw %}", "{0} {}", "a  b", "&lt;", "</td>"])
def test_template_syntax_in_a_cell_is_printed_as_it_is(name):
    record = records.with_every_text(records.everything(), lambda text: f"{name}{text}")
    assert f"“{name}Husband”" in plain(section(record, "findings"))
    assert f"“{' '.join(name.split())}Husband”" in page_one(record)


def test_another_process_renders_the_same_bytes_without_heavy_imports(request):
    script = (
        "import pickle, sys; from proxymine.report.assembly import render_html\n"
        "sys.stdout.buffer.write(render_html(pickle.load(sys.stdin.buffer)).encode())\n"
        "assert not {'pandas', 'numba', 'matplotlib.pyplot'} & set(sys.modules)"
    )
    given = {"input": pickle.dumps(records.audit()), "cwd": request.config.rootpath}
    done = subprocess.run([sys.executable, "-c", script], **given, capture_output=True, check=True)
    assert done.stdout.decode() == render_html(records.audit())

from xml.etree.ElementTree import tostring

import pytest
from jinja2 import UndefinedError

from proxymine.report.templating import Templates
from tests.report import records
from tests.report.test_suppression import hiding


def markup(blocks):
    return "".join(tostring(block, "unicode") for block in blocks)


@pytest.fixture
def written(tmp_path, monkeypatch):
    """The templates of another package, which has one."""

    def write(source, *helpers):
        folder = tmp_path / tmp_path.name / "templates"
        folder.mkdir(parents=True)
        (folder.parent / "__init__.py").touch()
        (folder / "own.html").write_text(source, encoding="utf-8")
        monkeypatch.syspath_prepend(tmp_path)
        return Templates(tmp_path.name, *helpers)

    return write


def test_a_package_has_its_own_templates_and_helpers_beside_the_shared_ones(written):
    def doubled(number):
        return 2 * number

    source = """{% from "macros.html" import people %}
    <section id="own"><h2>Own</h2><p>{{ people(record.rows|doubled) }}</p></section>"""
    built = written(source, doubled).sections("own.html")(records.record())
    assert markup(built) == '<section id="own"><h2>Own</h2><p>97,684 people</p></section>'


def test_a_template_that_writes_nothing_leaves_its_section_out(written):
    assert written("{# none #} <p> </p><ul></ul>").sections("own.html")(records.record()) == ()


def test_a_block_outside_a_section_is_refused(written):
    with pytest.raises(ValueError, match="outside a <section>"):
        written("<p>loose</p>").sections("own.html")(records.record())


def test_a_count_prints_with_its_commas(written):
    assert markup(written("<p>{{ value }}</p>").blocks("own.html", value=1234)) == "<p>1,234</p>"


def test_a_public_copy_has_only_the_sections_that_ask_to_be_in_it(written):
    templates, record = written('<section id="a"><h2>{{ record.rows }}</h2></section>'), hiding(records.record())
    assert templates.sections("own.html")(record) == ()
    assert len(templates.sections("own.html", public=True)(record)) == 1


def test_a_templates_line_breaks_collapse_and_a_values_text_does_not(written):
    templates = written("<p>\n  one\n  two\n  , <code>{{ value }}</code>\n</p>")
    blocks = templates.blocks("own.html", value=" <b>  \x00\n")
    assert markup(blocks) == r"<p>one two, <code> &lt;b&gt;  \x00\n</code></p>"


@pytest.mark.parametrize("source", ["words", "<div>a</div>", "<p><i>a</i></p>", "<ul><p>a</p></ul>", "<p>{{ a }}</p>"])
def test_a_mistake_in_a_template_is_not_dropped_in_silence(written, source):
    with pytest.raises((ValueError, UndefinedError)):
        written(source).blocks("own.html")

"""Renders the report as one HTML page that needs no network and no script. The markup is in ``templates/page``."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from proxymine.record.record import Record
from proxymine.report.document import spans
from proxymine.report.summary import summarise, summarise_briefly

_PAGE = Environment(
    loader=PackageLoader("proxymine.report", "templates/page"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_PAGE.filters.update(spans=spans, kind=lambda node: type(node).__name__)


def render_html(record: Record) -> str:
    return _PAGE.get_template("page.html").render(document=summarise(record))


def render_notebook(record: Record) -> str:
    return _PAGE.get_template("fragment.html").render(blocks=summarise_briefly(record))

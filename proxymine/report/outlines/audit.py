"""The report of an audit, or of a search without a model."""

from proxymine.report.outline import Outline
from proxymine.report.sections import TEMPLATES
from proxymine.report.sections.causes import causes, true_outcome
from proxymine.report.sections.front import brief, front
from proxymine.report.sections.methods import methods
from proxymine.report.wording import verdict

OUTLINE = Outline(
    title="Proxy audit report",
    subject="Proxies for",
    verdict=verdict,
    brief=brief,
    front=front,
    body=(
        TEMPLATES.section("guide.html"),
        TEMPLATES.section("direct.html"),
        TEMPLATES.section("claimant.html"),
        TEMPLATES.section("findings.html"),
        causes,
        true_outcome,
        TEMPLATES.section("decisions.html"),
        TEMPLATES.section("other_side.html"),
        TEMPLATES.section("prediction.html"),
        TEMPLATES.section("missed.html"),
        TEMPLATES.section("law.html"),
    ),
    annexes=(TEMPLATES.section("schedule.html"), methods, TEMPLATES.section("associations.html")),
)

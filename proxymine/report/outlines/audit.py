"""The report of an audit."""

from proxymine.report.outline import Outline
from proxymine.report.sections.associations import associations
from proxymine.report.sections.causes import causes, true_outcome
from proxymine.report.sections.claimant import claimant
from proxymine.report.sections.counterweight import counterweight
from proxymine.report.sections.decisions import decisions
from proxymine.report.sections.direct import direct
from proxymine.report.sections.findings import findings
from proxymine.report.sections.front import brief, front
from proxymine.report.sections.guide import guide
from proxymine.report.sections.methods import methods
from proxymine.report.sections.missed import missed
from proxymine.report.sections.prediction import prediction
from proxymine.report.sections.schedule import schedule
from proxymine.report.templating import Templates
from proxymine.report.wording import verdict

law = Templates("proxymine.report").section("law.html")

OUTLINE = Outline(
    title="Proxy audit report",
    subject="Proxies for",
    verdict=verdict,
    brief=brief,
    front=front,
    body=(guide, direct, claimant, findings, causes, true_outcome, decisions, counterweight, prediction, missed, law),
    annexes=(schedule, methods, associations),
)

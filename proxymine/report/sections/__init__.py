"""The sections of a report that need Python of their own. The rest are templates alone."""

from proxymine.report import figures, selection, wording, worst
from proxymine.report.templating import Templates
from proxymine.use.results import PLACEBOS

TEMPLATES = Templates(
    "proxymine.report",
    figures,
    selection,
    wording,
    worst,
    BELOW=wording.BELOW,
    GRADE_NAMES=wording.GRADE_NAMES,
    LOOSE=wording.LOOSE,
    PLACEBOS=PLACEBOS,
    SIZE_UNSETTLED=wording.SIZE_UNSETTLED,
    VERDICT_NAMES=wording.VERDICT_NAMES,
)

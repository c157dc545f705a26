"""Settings for the causal analyses."""

from dataclasses import dataclass
from typing import Literal

from proxymine.settings.declared import names_in
from proxymine.settings.option import option

PEOPLE = names_in(
    *("protected", "bands", "id", "alpha", "seed", "min_cell"),
    *("claimant", "claimant_row", "material_score", "material_decisions"),
)
SHARED = PEOPLE | names_in("reading", "model")
"""The settings of an audit that a counterfactual takes too."""


@dataclass(frozen=True, kw_only=True)
class CounterfactualOptions:
    graphs: tuple[str, ...] = option(
        (),
        "a causal graph: 'race -> LSAT; race -> UGPA', or a DOT file; further ones are compared with the first",
        metavar="GRAPH",
        flag="--graph",
    )
    acceptable: tuple[str, ...] = option(
        (), "a path of the first graph whose effect you accept: 'sex -> department'", metavar="'A -> B'"
    )
    mechanisms: Literal["auto", "linear", "nonlinear"] = option(
        "auto", "how a column depends on its causes; auto chooses for each by BIC"
    )
    correlations: tuple[float, ...] = option(
        (0.9, 0.75, 0.5, 0.0, -0.5, -1.0),
        "a correlation of each person's noise across worlds to try, besides 1",
        metavar="RHO",
        flag="--correlation",
    )

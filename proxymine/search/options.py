"""How the search is run. ``record.settings`` describes each."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    search: Literal["auto", "beam", "evolution", "exhaustive", "pysubgroup"]
    objective: Literal["strength", "mutual-information", "auc"]
    pysubgroup_algorithm: Literal["beam", "dfs", "simple-dfs", "best-first", "apriori"]
    beam_width: int
    effort: float
    permutations: int

"""scikit-learn components: two steps that take out a proxy, and three counterfactually fair predictors."""

from proxymine.analyses.causal.estimators import LatentPredictor, NonDescendantPredictor, ResidualPredictor
from proxymine.analyses.tradeoffs.coarsener import Coarsener
from proxymine.analyses.tradeoffs.neutraliser import Neutraliser

__all__ = ["Coarsener", "LatentPredictor", "Neutraliser", "NonDescendantPredictor", "ResidualPredictor"]

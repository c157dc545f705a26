"""scikit-learn components: a step that neutralises a proxy, and three counterfactually fair predictors."""

from proxymine.analyses.causal.estimators import LatentPredictor, NonDescendantPredictor, ResidualPredictor
from proxymine.analyses.tradeoffs.neutraliser import Neutraliser

__all__ = ["LatentPredictor", "Neutraliser", "NonDescendantPredictor", "ResidualPredictor"]

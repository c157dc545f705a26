"""scikit-learn components: steps that take out a proxy, an alternative model, and counterfactually fair predictors."""

from proxymine.analyses.causal.estimators import LatentPredictor, NonDescendantPredictor, ResidualPredictor
from proxymine.analyses.tradeoffs.matched import ChangedModel, MatchedModel
from proxymine.analyses.tradeoffs.neutraliser import Coarsener, Neutraliser

__all__ = [
    "ChangedModel",
    "Coarsener",
    "LatentPredictor",
    "MatchedModel",
    "Neutraliser",
    "NonDescendantPredictor",
    "ResidualPredictor",
]

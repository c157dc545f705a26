"""Kusner et al.'s three levels of counterfactually fair predictor, as scikit-learn estimators.

Each is fair only if the graph is right. Each makes features that the protected columns do not cause, and fits an
ordinary estimator to them.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.decomposition import FactorAnalysis
from sklearn.linear_model import LinearRegression
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted

from proxymine.analyses.causal.graph import Graph, graph_text
from proxymine.analyses.causal.mechanisms import DesignMatrix, least_squares
from proxymine.data.names import find_name
from proxymine.data.variables.arithmetic import Floats
from proxymine.errors import InputError
from proxymine.rules.characteristics import FEW_VALUES


class _FairPredictor(MetaEstimatorMixin, BaseEstimator):
    def __init__(self, estimator: Any = None, *, graph: str, protected: str | Sequence[str]) -> None:
        self.estimator = estimator
        self.graph = graph
        self.protected = protected

    def fit(self, X: Any, y: Any) -> Self:
        """The graph may name the outcome if ``y`` is a Series of that name. Columns outside the graph are not used."""
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        frame = _as_frame(X)
        check_consistent_length(frame, y)
        if frame.shape[1] < 2:
            raise InputError(f"X has {frame.shape[1]} feature(s). Give the protected column and at least one other.")
        outcome = [str(y.name)] if isinstance(y, pd.Series) and y.name is not None else []
        graph = Graph(graph_text(str(self.graph)), [*frame.columns, *outcome])
        given = [self.protected] if isinstance(self.protected, str) else self.protected
        protected = [find_name(name, frame.columns, "protected") for name in given]
        if not protected:
            raise InputError("Name at least one protected column.")
        graph.require(protected)
        caused = graph.descendants(protected)
        self.non_descendants_ = [name for name in graph.columns if name not in (*caused, *protected, *outcome)]
        self.descendants_ = [name for name in caused if name not in outcome]
        self._names, used = list(frame.columns), [name for name in graph.columns if name not in outcome]
        categories = (name for name in used if _is_category(frame[name], protected=name in protected))
        self._levels = {name: pd.Index(sorted(frame[name].dropna().unique(), key=str)) for name in categories}
        self._read, values = set(self.non_descendants_), self._encoded(frame, used)
        self._plain = DesignMatrix(values[self.non_descendants_], self._levels)
        self._learn(values, np.asarray(y), graph, protected)
        self.estimator_ = clone(self._inner()).fit(self._features(values), y)
        self.n_features_in_ = frame.shape[1]
        if isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns):
            self.feature_names_in_ = np.asarray(X.columns, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    def predict(self, X: Any) -> Any:
        features = self.fair_features(X)
        return self.estimator_.predict(features)

    @available_if(lambda self: hasattr(self._inner(), "predict_proba"))
    def predict_proba(self, X: Any) -> Any:
        features = self.fair_features(X)
        return self.estimator_.predict_proba(features)

    @available_if(lambda self: hasattr(self._inner(), "decision_function"))
    def decision_function(self, X: Any) -> Any:
        features = self.fair_features(X)
        return self.estimator_.decision_function(features)

    def score(self, X: Any, y: Any) -> float:
        features = self.fair_features(X)
        return float(self.estimator_.score(features, y))

    def fair_features(self, X: Any) -> Floats:
        """The features that the inner estimator receives, none of which a protected column causes."""
        check_is_fitted(self, "estimator_")
        frame = _as_frame(X)
        if frame.shape[1] != self.n_features_in_:
            name, fitted = type(self).__name__, self.n_features_in_
            raise ValueError(f"X has {frame.shape[1]} features, but {name} is expecting {fitted} features as input.")
        named = frame if isinstance(X, pd.DataFrame) else frame.set_axis(self._names, axis="columns")
        return self._features(self._encoded(named, sorted(self._read)))

    @property
    def classes_(self) -> Any:
        return self.estimator_.classes_

    @property
    def _estimator_type(self) -> str | None:  # scikit-learn before 1.6 has no tags
        return getattr(self._inner(), "_estimator_type", None)

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), self._inner().__sklearn_tags__()
        tags.estimator_type, tags.target_tags.required = inner.estimator_type, True
        tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        for kind in filter(None, (tags.classifier_tags, tags.regressor_tags)):
            kind.poor_score = True  # information is withheld on purpose
        tags.target_tags.multi_output = inner.target_tags.multi_output
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _inner(self) -> Any:
        return LinearRegression() if self.estimator is None else self.estimator

    def _learn(self, frame: pd.DataFrame, y: Any, graph: Graph, protected: Sequence[str]) -> None:
        """Fit whatever ``_inferred`` needs, and add the columns that it takes to ``_read``."""

    def _inferred(self, frame: pd.DataFrame) -> Floats:
        """The features that this level works out from the descendants."""
        return np.empty((len(frame), 0))

    def _features(self, frame: pd.DataFrame) -> Floats:
        features = np.hstack([self._plain.matrix(frame)[:, 1:], self._inferred(frame)])
        return features if features.shape[1] else np.zeros((len(frame), 1))

    def _encoded(self, frame: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
        """These columns as floats, or as the codes of the categories that were seen in fitting."""
        values = pd.DataFrame(index=range(len(frame)))
        for name in names:
            cells = frame[find_name(name, frame.columns, "the fitted predictor")].reset_index(drop=True)
            if name in self._levels:
                if len(unseen := cells[cells.notna() & ~cells.isin(self._levels[name])]):
                    raise InputError(f"{name!r} holds {unseen.iloc[0]!r}, which was not seen in fitting. Fit it again.")
                cells = pd.Series(self._levels[name].get_indexer(cells)).mask(cells.isna())
            values[name] = cells.to_numpy(dtype=float, na_value=np.nan)
            if np.isinf(values[name]).any():
                raise InputError(f"Column {name!r} contains infinity. Replace it with a number or NaN.")
        return values


class NonDescendantPredictor(_FairPredictor):
    """Level 1: predict from the graph's columns that no protected column causes. With none, predict a constant.

    Parameters
    ----------
    estimator
        Any regressor or classifier. The default is least squares.
    graph
        Text such as ``"race -> LSAT; age -> LSAT"``, or a DOT file. An array's columns are ``x0``, ``x1`` and so on.
    protected
        One column of ``X``, or several.
    """


class ResidualPredictor(_FairPredictor):
    """Level 3: predict from the non-descendants, and from what is left of each descendant after its causes.

    Each descendant must be a number, and is taken to be linear in its causes with additive noise. A missing one has a
    residual of 0. The parameters are those of ``NonDescendantPredictor``.
    """

    def _learn(self, frame: pd.DataFrame, y: Any, graph: Graph, protected: Sequence[str]) -> None:
        self._equations = {}
        for name in self.descendants_:
            if name in self._levels:
                raise InputError(f"{name!r} is not a number, so it has no residual. Use NonDescendantPredictor.")
            graph.check_identified(name, {*protected, *self.descendants_})
            parents = [find_name(parent, frame.columns, "the graph") for parent in graph.parents(name)]
            design, known = DesignMatrix(frame[parents], self._levels), frame.dropna(subset=name)
            self._equations[name] = design, least_squares(design.matrix(known), known[name].to_numpy(), exact=True)
            self._read |= {name, *parents}

    def _inferred(self, frame: pd.DataFrame) -> Floats:
        residuals = {name: frame[name] - design.matrix(frame) @ fit for name, (design, fit) in self._equations.items()}
        return np.asarray(pd.DataFrame(residuals, frame.index).fillna(0), dtype=float)


class LatentPredictor(ResidualPredictor):
    """Level 2: predict from the non-descendants, and from one latent trait that the descendants all reflect.

    The trait is standard normal and independent of the protected columns. Its loadings come from a one-factor model of
    the descendants and of a numeric or two-valued outcome, each net of its causes. A person's trait is its posterior
    mean given their descendants alone. The parameters are those of ``NonDescendantPredictor``.
    """

    def _learn(self, frame: pd.DataFrame, y: Any, graph: Graph, protected: Sequence[str]) -> None:
        super()._learn(frame, y, graph, protected)
        if not self.descendants_:
            raise InputError("No column descends from a protected one, so use NonDescendantPredictor.")
        residuals = super()._inferred(frame)
        self._scales = np.where(residuals.std(axis=0) > 0, residuals.std(axis=0), 1)
        indicators = np.hstack([residuals / self._scales, self._outcome_residual(frame, y, protected)])
        if len(indicators) < 2:
            raise ValueError("A latent trait cannot be learnt from 1 sample.")
        factor = FactorAnalysis(1, svd_method="lapack", tol=1e-6 * len(indicators), max_iter=2000).fit(indicators)
        loadings, noise = factor.components_[0, : len(self._scales)], factor.noise_variance_[: len(self._scales)]
        self.loadings_ = loadings if loadings.sum() >= 0 else -loadings
        self._weights = self.loadings_ / noise / (1 + loadings @ (loadings / noise))

    def _inferred(self, frame: pd.DataFrame) -> Floats:
        return np.asarray(super()._inferred(frame) / self._scales @ self._weights)[:, None]

    def _outcome_residual(self, frame: pd.DataFrame, y: Any, protected: Sequence[str]) -> Floats:
        """The standardised outcome net of its causes, as a column. Empty unless it is numeric or two-valued."""
        codes, levels = pd.factorize(y.ravel())
        categories = y.dtype.kind not in "iuf" or hasattr(self._inner(), "predict_proba")
        if y.size != len(frame) or (categories and len(levels) > 2):
            return np.empty((len(frame), 0))
        values = codes.astype(float) if len(levels) <= 2 else y.ravel().astype(float)
        if not np.isfinite(values).all():
            raise ValueError("Input y contains NaN or infinity.")
        matrix = DesignMatrix(frame[[*protected, *self.non_descendants_]], self._levels).matrix(frame)
        left = values - matrix @ least_squares(matrix, values, exact=True)
        return np.asarray(left / (left.std() or 1))[:, None]


def _as_frame(X: Any) -> pd.DataFrame:
    if isinstance(X, pd.DataFrame):
        return X.rename(columns=lambda label: label if isinstance(label, str) else f"x{label}")
    finite = "ensure_all_finite" if "ensure_all_finite" in check_array.__code__.co_varnames else "force_all_finite"
    array = check_array(X, dtype=None, **{finite: False})
    return pd.DataFrame(array, columns=[f"x{place}" for place in range(array.shape[1])]).infer_objects()


def _is_category(cells: pd.Series, *, protected: bool) -> bool:
    """Whether a column is not numbers, or is a protected one whose few whole numbers are codes."""
    if not pd.api.types.is_numeric_dtype(cells):
        return True
    return protected and 2 < cells.nunique() <= FEW_VALUES and bool((cells.dropna().astype(float) % 1 == 0).all())

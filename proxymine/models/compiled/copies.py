"""Copies of a model's trees or weights, from scikit-learn, LightGBM and XGBoost.

A copy is checked against its model. So a variant is refused here only if it would differ on too few rows to be noticed.
"""

import json
import re
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit, softmax

from proxymine.data.variables.arithmetic import Floats
from proxymine.models.adapters import LightGBM, XGBoost
from proxymine.models.compiled.forest import Encoded, Forest, Tree, UnsupportedError

DOUBLE, SINGLE = 1e-11, 1e-5
"""How far, relative to the scores' size, summing in another order can move a result in each precision."""
_LINKS: dict[str, Any] = {
    "multi|Multinomial": partial(softmax, axis=0),
    "binary|logistic|cross_entropy|LogitLink": expit,
    "poisson|gamma|tweedie|LogLink": np.exp,
}
"""What turns a sum into a prediction, by words in the name of the model's objective or link."""


class Linear:
    """A weighted sum of features. ``weights`` is features by outputs."""

    def __init__(self, weights: Floats, intercepts: Floats) -> None:
        self._weights, self._intercepts, self.features = weights, intercepts, list(range(len(weights)))

    def sums(self, encoded: Encoded) -> Floats:
        """The raw predictions, as outputs by rows by replacements. The replaced columns are summed once for all."""
        own = np.zeros((len(encoded.codes), len(self._intercepts)))
        offsets = np.tile(self._intercepts, (len(encoded.replacements), 1))
        with np.errstate(invalid="ignore"):
            for column in np.unique(encoded.origins):
                features = np.flatnonzero(encoded.origins == column).tolist()
                terms = sum(np.outer(encoded.features[feature], self._weights[feature]) for feature in features)
                total, codes = (offsets, encoded.replacements) if encoded.replaced[column] else (own, encoded.codes)
                total += np.take(terms, codes[:, column], axis=0)
            return own.T[:, :, None] + offsets.T[:, None, :]


class Copy(NamedTuple):
    """Predicts ``link(body.sums(rows))``: one output, or one for each class. Of two, perhaps only the second's."""

    body: Forest | Linear
    link: Callable[[Floats], Floats]
    precision: float = DOUBLE
    absent: float = 0.0
    """What the model takes a cell to be that a sparse matrix leaves out."""


def kind_of(model: Any, library: str = "sklearn") -> str:
    """The class's name if it is the library's own. A subclass may do anything, so it gets none."""
    return type(model).__name__ if type(model).__module__.partition(".")[0] == library else ""


def copy_of(model: Any) -> Copy:
    """Copy an estimator, or a booster in its adapter."""
    family = kind_of(model).removesuffix("Classifier").removesuffix("Regressor")
    if isinstance(model, LightGBM) and kind_of(model.original, "lightgbm"):
        return _lightgbm(model)
    if isinstance(model, XGBoost) and kind_of(model.original, "xgboost"):
        return _xgboost(model)
    if family in ("DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees"):
        return _averaged(getattr(model, "estimators_", [model]))
    if family == "GradientBoosting" and model.init in (None, "zero"):
        return _boosted(model)
    if family == "HistGradientBoosting":
        trees = [_histogram_tree(tree, output) for stage in model._predictors for output, tree in enumerate(stage)]
        return Copy(Forest(trees, model._baseline_prediction.ravel()), _link(repr(model._loss.link)))
    if type(model).__module__.startswith("sklearn.linear_model") or family in ("LinearSVC", "LinearSVR"):
        return _linear(model)
    raise UnsupportedError(f"{getattr(model, 'description', type(model).__name__)} is not compiled")


def _link(name: str) -> Any:
    return next((link for words, link in _LINKS.items() if re.search(words, name)), np.asarray)


def _linear(model: Any) -> Copy:
    weights = np.atleast_2d(model.coef_.toarray() if hasattr(model.coef_, "toarray") else model.coef_)
    link = repr(model._base_loss.link) if hasattr(model, "_base_loss") else ""
    if hasattr(model, "predict_proba"):
        link = "binary" if len(weights) == 1 else "multi"
    body = Linear(weights.T.astype(np.float64), np.broadcast_to(model.intercept_, len(weights)).astype(np.float64))
    return Copy(body, _link(link), SINGLE if weights.dtype == np.float32 else DOUBLE)


def _sklearn_tree(tree: Any, value: Floats, output: int = 0) -> Tree:
    children = tree.children_left, tree.children_right
    return Tree(*children, tree.feature, tree.threshold, tree.missing_go_to_left, value, output)


def _averaged(members: list[Any]) -> Copy:
    """Copy the mean of some trees. Of two classes, only the second is kept."""
    outputs = slice(1, 2) if members[0].tree_.value.shape[2] == 2 else slice(None)
    trees = [_sklearn_tree(member.tree_, member.tree_.value[:, 0, outputs] / len(members)) for member in members]
    return Copy(Forest(trees, np.zeros(trees[0].value.shape[1]), single=True), np.asarray)


def _boosted(model: Any) -> Copy:
    trees = [
        _sklearn_tree(member.tree_, member.tree_.value[:, 0, 0] * model.learning_rate, output)
        for (_, output), member in np.ndenumerate(model.estimators_)
    ]
    intercepts = model._raw_predict_init(np.zeros((1, model.n_features_in_), dtype=np.float32))[0]
    return Copy(Forest(trees, intercepts, single=True), _link(repr(model._loss.link)))


def _histogram_tree(tree: Any, output: int) -> Tree:
    """Read one of HistGradientBoosting's trees, which holds each split's categories as a set of bits."""
    nodes = tree.nodes
    left = np.where(nodes["is_leaf"], -1, nodes["left"].astype(np.int64))
    bits = np.unpackbits(tree.raw_left_cat_bitsets.astype("<u4").view(np.uint8), axis=1, bitorder="little")
    splits = np.flatnonzero(nodes["is_categorical"] & (left >= 0)).tolist()
    categories = {node: np.flatnonzero(bits[nodes["bitset_idx"][node]]).tolist() for node in splits}
    test = nodes["feature_idx"], nodes["num_threshold"], nodes["missing_go_to_left"]
    return Tree(left, nodes["right"], *test, nodes["value"], output, categories)


def _lightgbm(model: LightGBM) -> Copy:
    dump = model.booster.dump_model()
    objective, outputs = dump.get("objective", ""), dump["num_tree_per_iteration"]
    scale = float(sigmoid[1]) if (sigmoid := re.search(r"sigmoid:(\S+)", objective)) else 1.0
    if dump["average_output"]:
        scale /= len(dump["tree_info"]) // outputs
    trees = [_lightgbm_tree(tree["tree_structure"], scale, at % outputs) for at, tree in enumerate(dump["tree_info"])]
    return Copy(Forest(trees, np.zeros(outputs)), _link(objective))


def _lightgbm_tree(root: dict[str, Any], scale: float, output: int) -> Tree:
    nodes, rows, categories = [root], [], {}
    for place, node in enumerate(nodes):  # the list grows as children are found
        if "leaf_value" in node:
            rows.append((-1, 0, 0.0, False, node["leaf_value"] * scale))
            continue
        if node["missing_type"] == "Zero":
            raise UnsupportedError("it takes zero for a missing value")
        if node["decision_type"] == "==":
            categories[place] = [int(category) for category in str(node["threshold"]).split("||")]
            threshold, missing_left = 0.0, False
        else:  # a feature that was never missing in training counts as zero when it is
            threshold = node["threshold"]
            missing_left = node["default_left"] if node["missing_type"] == "NaN" else threshold >= 0
        rows.append((len(nodes), node["split_feature"], threshold, missing_left, 0.0))
        nodes += [node["left_child"], node["right_child"]]
    left, feature, thresholds, missing, value = map(np.array, zip(*rows, strict=True))
    return Tree(left, left + 1, feature, thresholds, missing, value, output, categories)


def _xgboost(model: XGBoost) -> Copy:
    if not np.isnan(getattr(model.original, "missing", np.nan)):
        raise UnsupportedError(f"it takes {model.original.missing} for a missing value")
    learner = json.loads(model.booster.save_raw("json"))["learner"]
    body, parameters = learner["gradient_booster"]["model"], learner["learner_model_param"]
    trees = list(map(_xgboost_tree, body["trees"][: body["iteration_indptr"][model.rounds]], body["tree_info"]))
    link, outputs = _link(learner["objective"]["name"]), max(1, int(parameters["num_class"]))
    base = np.broadcast_to(json.loads(parameters["base_score"]), outputs).astype(np.float32).astype(np.float64)
    intercepts = logit(base) if link is expit else np.log(base) if link is np.exp else base
    return Copy(Forest(trees, intercepts, single=True), link, SINGLE, absent=np.nan)


def _xgboost_tree(tree: dict[str, Any], output: int) -> Tree:
    left, right = np.array(tree["left_children"]), np.array(tree["right_children"])
    conditions = np.array(tree["split_conditions"], dtype=np.float32)  # at a leaf, its value
    spans = zip(tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"], strict=True)
    categories = {node: tree["categories"][start : start + size] for node, start, size in spans if left[node] >= 0}
    swapped = np.isin(np.arange(len(left)), list(categories))  # XGBoost sends the listed categories right
    left, right = np.where(swapped, [right, left], [left, right])
    threshold = np.nextafter(conditions, np.float32(-np.inf))  # its test is "less than"
    missing_left = np.array(tree["default_left"], dtype=bool) != swapped
    return Tree(left, right, np.array(tree["split_indices"]), threshold, missing_left, conditions, output, categories)

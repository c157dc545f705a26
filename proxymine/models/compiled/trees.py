"""Reading the trees of LightGBM, XGBoost and scikit-learn into a ``Forest``."""

import json
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from proxymine.models.boosters import LightGBM, XGBoost
from proxymine.models.compiled.copy import SINGLE, Link, UnsupportedError, kind_of, named_link
from proxymine.models.compiled.forest import Forest, Tree

_LIGHTGBM: dict[Link, tuple[str, ...]] = {
    "identity": ("regression", "regression_l1", "huber", "fair", "quantile", "mape", "lambdarank", "rank_xendcg"),
    "exp": ("poisson", "gamma", "tweedie"),
    "logistic": ("binary", "cross_entropy"),
    "softmax": ("multiclass",),
}
_XGBOOST: dict[Link, tuple[str, ...]] = {
    "identity": (
        *("reg:squarederror", "reg:absoluteerror", "reg:pseudohubererror", "reg:squaredlogerror", "reg:quantileerror"),
        *("rank:ndcg", "rank:map", "rank:pairwise"),
    ),
    "exp": ("count:poisson", "reg:gamma", "reg:tweedie"),
    "logistic": ("binary:logistic", "reg:logistic"),
    "softmax": ("multi:softprob", "multi:softmax"),
}


def _link(links: dict[Link, tuple[str, ...]], objective: str) -> Link:
    for link, objectives in links.items():
        if objective in objectives:
            return link
    raise UnsupportedError(f"its objective, {objective}, is not compiled")


def copy_lightgbm(model: LightGBM) -> Forest:
    dump = model.booster.dump_model()
    objective, *details = dump.get("objective", "custom").split()
    link = _link(_LIGHTGBM, objective + (" sqrt" if "sqrt" in details else ""))
    outputs = dump["num_tree_per_iteration"]
    scale = next((float(detail.partition(":")[2]) for detail in details if detail.startswith("sigmoid:")), 1.0)
    if dump["average_output"]:
        scale /= len(dump["tree_info"]) // outputs
    trees = [_lightgbm_tree(tree["tree_structure"], scale, at % outputs) for at, tree in enumerate(dump["tree_info"])]
    return Forest(trees=trees, intercepts=np.zeros(outputs), link=link)


def _lightgbm_tree(root: dict[str, Any], scale: float, output: int) -> Tree:
    nodes, rows = [root], []
    members: dict[int, Any] = {}
    for place, node in enumerate(nodes):  # the list grows as children are found
        if "leaf_coeff" in node:
            raise UnsupportedError("its leaves are linear models")
        if "leaf_value" in node:
            rows.append((-1, 0, 0.0, False, node["leaf_value"] * scale))
            continue
        if node["missing_type"] == "Zero":
            raise UnsupportedError("it takes zero for a missing value")
        if node["decision_type"] == "==":
            members[place] = [int(member) for member in str(node["threshold"]).split("||")]
            threshold, missing_left = 0.0, False
        else:  # a feature that was never missing in training counts as zero when it is
            threshold = node["threshold"]
            missing_left = node["default_left"] if node["missing_type"] == "NaN" else threshold >= 0
        rows.append((len(nodes), node["split_feature"], threshold, missing_left, 0.0))
        nodes += [node["left_child"], node["right_child"]]
    left, feature, thresholds, missing, value = map(np.array, zip(*rows, strict=True))
    return Tree(left, left + 1, feature, thresholds, missing, value, output, members)


def copy_xgboost(model: XGBoost) -> Forest:
    learner = json.loads(model.booster.save_raw("json"))["learner"]
    booster, parameters = learner["gradient_booster"], learner["learner_model_param"]
    if booster["name"] != "gbtree" or "weight_drop" in booster:
        raise UnsupportedError("only XGBoost's plain trees are compiled")
    if not np.isnan(getattr(model.original, "missing", np.nan)):
        raise UnsupportedError(f"it takes {model.original.missing} for a missing value")
    link = _link(_XGBOOST, learner["objective"]["name"])
    body, outputs = booster["model"], max(1, int(parameters["num_class"]))
    if int(parameters["num_target"]) > 1 or any(
        int(tree["tree_param"]["size_leaf_vector"]) > 1 for tree in body["trees"]
    ):
        raise UnsupportedError("its trees predict several outcomes at once")
    count = body["iteration_indptr"][model.rounds]
    trees = [
        _xgboost_tree(tree, output) for tree, output in zip(body["trees"][:count], body["tree_info"], strict=False)
    ]
    base = np.broadcast_to(json.loads(parameters["base_score"]), outputs).astype(np.float32).astype(np.float64)
    intercepts = logit(base) if link == "logistic" else np.log(base) if link == "exp" else base
    return Forest(trees=trees, intercepts=intercepts, link=link, precision=SINGLE, absent=np.nan, rounds_inputs=True)


def _xgboost_tree(tree: dict[str, Any], output: int) -> Tree:
    left, right = np.array(tree["left_children"]), np.array(tree["right_children"])
    conditions = np.array(tree["split_conditions"], dtype=np.float32)
    spans = zip(tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"], strict=True)
    members = {node: tree["categories"][start : start + size] for node, start, size in spans if left[node] >= 0}
    swapped = np.isin(np.arange(len(left)), list(members))  # XGBoost sends the listed categories right
    return Tree(
        left=np.where(swapped, right, left),
        right=np.where(swapped, left, right),
        feature=np.array(tree["split_indices"]),
        threshold=np.nextafter(conditions, np.float32(-np.inf)),  # its test is "less than"
        missing_left=np.array(tree["default_left"], dtype=bool) != swapped,
        value=conditions,
        output=output,
        members=members,
    )


def copy_sklearn_trees(model: Any) -> Forest | None:
    """Copy one of scikit-learn's trees, forests or boosted ensembles. None for any other model."""
    family = kind_of(model).removesuffix("Classifier").removesuffix("Regressor")
    if family in ("DecisionTree", "ExtraTree"):
        return _averaged([model])
    if family in ("RandomForest", "ExtraTrees"):
        return _averaged(model.estimators_)
    if family == "GradientBoosting":
        return _boosted(model)
    return _histogram(model) if family == "HistGradientBoosting" else None


def _sklearn_tree(tree: Any, value: NDArray[Any], output: int = 0) -> Tree:
    return Tree(
        tree.children_left, tree.children_right, tree.feature, tree.threshold, tree.missing_go_to_left, value, output
    )


def _averaged(members: list[Any]) -> Forest:
    if members[0].n_outputs_ != 1:
        raise UnsupportedError("it predicts several outcomes")
    outputs = slice(1, 2) if members[0].tree_.value.shape[2] == 2 else slice(None)
    trees = [_sklearn_tree(member.tree_, member.tree_.value[:, 0, outputs] / len(members)) for member in members]
    return Forest(trees=trees, intercepts=np.zeros(trees[0].value.shape[1]), link="identity", rounds_inputs=True)


def _boosted(model: Any) -> Forest:
    if model.init not in (None, "zero"):
        raise UnsupportedError("it starts from another estimator's predictions")
    trees = [
        _sklearn_tree(member.tree_, member.tree_.value[:, 0, 0] * model.learning_rate, output)
        for stage in model.estimators_
        for output, member in enumerate(stage)
    ]
    intercepts = model._raw_predict_init(np.zeros((1, model.n_features_in_), dtype=np.float32))[0]
    return Forest(trees=trees, intercepts=intercepts, link=named_link(model._loss.link), rounds_inputs=True)


def _histogram(model: Any) -> Forest:
    # The model moves its categorical features to the front, and its trees count from there.
    categorical = np.zeros(model.n_features_in_, bool) if model.is_categorical_ is None else model.is_categorical_
    order = np.argsort(~categorical, kind="stable")
    trees = [
        Tree(
            left=np.where(predictor.nodes["is_leaf"], -1, predictor.nodes["left"].astype(np.int64)),
            right=predictor.nodes["right"],
            feature=order[predictor.nodes["feature_idx"]],
            threshold=predictor.nodes["num_threshold"],
            missing_left=predictor.nodes["missing_go_to_left"],
            value=predictor.nodes["value"],
            output=output,
            members=_members(predictor),
        )
        for stage in model._predictors
        for output, predictor in enumerate(stage)
    ]
    return Forest(trees=trees, intercepts=model._baseline_prediction.ravel(), link=named_link(model._loss.link))


def _members(predictor: Any) -> dict[int, Any]:
    nodes = predictor.nodes
    bits = np.unpackbits(predictor.raw_left_cat_bitsets.astype("<u4").view(np.uint8), axis=1, bitorder="little")
    splits = np.flatnonzero(nodes["is_categorical"].astype(bool) & ~nodes["is_leaf"].astype(bool))
    return {int(node): np.flatnonzero(bits[nodes["bitset_idx"][node]]).tolist() for node in splits}


def histogram_features(model: Any, prepared: Any) -> NDArray[Any]:
    """The features after the model's own coding of its categories, back in their original order."""
    coded = model._preprocess_X(prepared, reset=False)
    return np.asarray(coded[:, np.argsort(np.argsort(~model.is_categorical_, kind="stable"))])

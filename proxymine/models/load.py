"""From whatever the user calls a model to a ``Scorer``."""

import math
from dataclasses import replace
from functools import partial

from proxymine.data.table import Table
from proxymine.errors import InputError, ModelError
from proxymine.models.adapter import comes_from
from proxymine.models.cards import is_card
from proxymine.models.compiled.scorer import CompiledScorer
from proxymine.models.encoders import fitted_on
from proxymine.models.endpoint import EndpointScorer
from proxymine.models.estimator import EstimatorScorer, model_inputs
from proxymine.models.function import FunctionScorer
from proxymine.models.inputs import find_inputs
from proxymine.models.mlflow_folder import MlflowModel
from proxymine.models.onnx_graph import Onnx
from proxymine.models.scorecard import load_scorecard
from proxymine.models.scorer import Scorer
from proxymine.models.source import ModelSource, resolve
from proxymine.settings.declared import Settings


def load_model(model: object, table: Table, options: Settings) -> Scorer:
    """Load the model and check it against the table and the settings. Nothing is scored yet."""
    if model is None:
        raise InputError("An audit needs a model.", "Give {model}, or use mine to look for proxies without one.")
    if not options.favourable:
        raise InputError.of(
            "Say which outcome is favourable, since it is never guessed: {favourable} high, low, or a label."
        )
    if options.model_missing is not None and not math.isfinite(options.model_missing):
        raise InputError.of("{model_missing} must be a finite number, not {}.", options.model_missing)
    if isinstance(model, str) and "://" in model:
        return EndpointScorer(model.strip(), table, options)
    if is_card(model):
        return load_scorecard(model, table, options)
    source = resolve(model, trust_pickle=options.trust_pickle)
    if isinstance(source.model, type):
        raise ModelError(f"The model is the class {source.model.__name__}. Give a fitted instance of it.")
    if isinstance(source.model, MlflowModel) and comes_from(source.model.inner, "statsmodels"):
        source = replace(source, model=source.model.inner)  # MLflow's answer does not say which class it is of
    if isinstance(source.model, Onnx | MlflowModel) and (options.model_output or not source.model.classes_):
        return _named_output(source, table, options)
    if options.model_output:
        raise InputError.of(
            "{model_output} is for an endpoint, ONNX or MLflow. Name a class with {favourable} instead."
        )
    if hasattr(source.model, "predict"):
        scorer = EstimatorScorer(source, table, options)
        return CompiledScorer(scorer) if options.scoring == "auto" else scorer
    if callable(source.model):
        return FunctionScorer(source, table, find_inputs(table, options.model_columns), options)
    raise ModelError(
        f"The model is a {type(source.model).__name__}, which cannot score rows. Give a function from a DataFrame to "
        "scores, or a fitted estimator with a predict method."
    )


def _named_output(source: ModelSource, table: Table, options: Settings) -> Scorer:
    """Score an ONNX or MLflow model as a function that gives the output which ``--model-output`` names."""
    graph = source.model
    inputs = model_inputs(graph.naming if isinstance(graph, MlflowModel) else graph, table, options.model_columns)
    source = replace(source, model=partial(graph.answer, choice=options.model_output))
    scorer = FunctionScorer(source, table, inputs, options, partial(fitted_on, graph), "the model's output")
    scorer.summary = replace(scorer.summary, description=graph.description)
    return scorer

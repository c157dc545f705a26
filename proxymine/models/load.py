"""From whatever the user calls a model to a ``Scorer``.

Of the files, only Python, a pickle, an MLflow folder and a skops file with unusual types can run code.
"""

import hashlib
import importlib
import io
import json
import math
import os
import re
import sys
import tempfile
import zipfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from proxymine.data.table import Table
from proxymine.errors import InputError, ModelError, suggest
from proxymine.models.adapters import comes_from
from proxymine.models.cards import is_card
from proxymine.models.compiled.scorer import CompiledScorer
from proxymine.models.encoders import fitted_on
from proxymine.models.endpoint import EndpointScorer
from proxymine.models.estimator import model_inputs
from proxymine.models.guard import guarded
from proxymine.models.inputs import InputConverter, find_inputs
from proxymine.models.labels import list_labels
from proxymine.models.mlflow_folder import MlflowModel, open_folder
from proxymine.models.onnx_graph import Onnx, open_graph
from proxymine.models.scorecard import load_scorecard
from proxymine.models.scorer import FunctionScorer, Scorer, summarise
from proxymine.plumbing.extras import need
from proxymine.settings.declared import Settings

MODULE_PREFIX = "_proxymine_model_"
_BARE_URL = re.compile(r"https?:|.*/(invocations|infer)/?(\?|$)")
_DOTTED = re.compile(r"[^\W\d]\w*(\.[^\W\d]\w*)*")
_FORMS = (
    "Give file.py:name, module:name, a URL, a scorecard in CSV or Excel, an MLflow model folder, or a LightGBM, "
    "XGBoost, CatBoost, skops, ONNX, joblib or pickle file."
)
_PICKLES = (".pkl", ".pickle", ".joblib", ".jbl", ".sav")
_REMAINDER = "sklearn.compose._column_transformer._RemainderColsList"  # a plain list, in scikit-learn 1.5 and 1.6
_TRUST = "If you trust its maker, add {trust_pickle}."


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
    if not isinstance(model, str | os.PathLike):
        return _scorer_of(model, table, options)
    loaded, sha256 = _resolve(os.fspath(model), options.trust_pickle)
    scorer = _scorer_of(loaded, table, options)
    scorer.summary = replace(scorer.summary, source=os.fspath(model), sha256=sha256)
    return scorer


def _scorer_of(model: Any, table: Table, options: Settings) -> Scorer:
    """Choose the kind of scorer for a model that is in memory."""
    if isinstance(model, type):
        raise ModelError(f"The model is the class {model.__name__}. Give a fitted instance of it.")
    if isinstance(model, MlflowModel) and comes_from(model.inner, "statsmodels"):
        model = model.inner  # MLflow's answer does not say which class it is of
    if isinstance(model, Onnx | MlflowModel) and (options.model_output or not model.classes_):
        inputs = model_inputs(model.naming if isinstance(model, MlflowModel) else model, table, options.model_columns)
        converter = InputConverter(inputs, table, options.model_missing, partial(fitted_on, model))
        summary = summarise(model.description, inputs, "the model's output")
        return FunctionScorer(partial(model.answer, choice=options.model_output), converter, summary, options)
    if options.model_output:
        raise InputError.of("{model_output} is for an endpoint, ONNX or MLflow. Name a class with {favourable}.")
    if hasattr(model, "predict"):
        return CompiledScorer(model, table, options)
    if not callable(model):
        raise ModelError(
            f"The model is a {type(model).__name__}, which cannot score rows. Give a function from a DataFrame to "
            "scores, or a fitted estimator with a predict method."
        )
    name, inputs = getattr(model, "__name__", type(model).__name__), find_inputs(table, options.model_columns)
    description = "an unnamed function" if name == "<lambda>" else f"function {name}"
    summary = summarise(description, inputs, "the function's value")
    return FunctionScorer(model, InputConverter(inputs, table, options.model_missing), summary, options)


def _resolve(text: str, trusted: bool) -> tuple[Any, str | None]:
    """Load what ``file.py:name``, ``module:name`` or a path names. Returns it with the hash of its file, if any."""
    place, _, name = text.rpartition(":")
    if _DOTTED.fullmatch(name) and place.endswith(".py"):
        path, code, sha256 = _read(place)
        return _attribute(_run_file(path.resolve(), code), name, place), sha256
    if _DOTTED.fullmatch(name) and _DOTTED.fullmatch(place):
        _add_to_path(Path.cwd())
        with guarded(f"Cannot import {place}", "Install the module, or name its file: file.py:name."):
            module = importlib.import_module(place)
        file = getattr(module, "__file__", None) or ""
        return _attribute(module, name, place), _read(file)[2] if Path(file).is_file() else None
    given = Path(os.path.expanduser(text))  # noqa: PTH111 - Path.expanduser raises on an unknown user
    folder = given.parent if given.name == "MLmodel" else given
    if text and os.path.isfile(folder / "MLmodel"):  # noqa: PTH113 - Path.is_file raises on a name that is too long
        if not trusted:
            raise ModelError(f"Loading the MLflow model {folder} would run any code that it holds.", _TRUST)
        return open_folder(folder)
    path, content, sha256 = _read(text)
    if path.suffix == ".py":
        raise ModelError(f"Name the function or estimator in {text}, as in {text}:score.")
    if trusted:
        _add_to_path(path.resolve().parent)
    with guarded(f"Cannot load {path.name}", "Check that it is whole, and use the library version that saved it."):
        return _from_bytes(path, content, trusted), sha256


def _read(text: str) -> tuple[Path, bytes, str]:
    """A model file's path, its bytes and their hash."""
    path = Path(os.path.expanduser(text))  # noqa: PTH111 - Path.expanduser raises on an unknown user
    if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on a name that is too long
        if _BARE_URL.match(text):  # not repeated, since it may hold a secret
            raise ModelError("The model looks like a URL. Begin it with http:// or https://.")
        raise ModelError(f"There is no model file {text!r}. Check the path. {_FORMS}")
    try:
        content = path.read_bytes()
    except OSError as error:
        raise ModelError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error
    return path, content, hashlib.sha256(content).hexdigest()


def _add_to_path(folder: Path) -> None:
    """Put a folder on ``sys.path`` for good, since a model may import its neighbours as late as when it scores."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    importlib.invalidate_caches()


def _run_file(path: Path, code: bytes) -> ModuleType:
    """Run the code that was hashed, and not any cached bytecode, which could be older."""
    _add_to_path(path.parent)
    # A name of its own, so that a file called model.py or random.py displaces no other module.
    module = ModuleType(MODULE_PREFIX + hashlib.sha256(os.fsencode(path)).hexdigest()[:12])
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    with guarded(f"Cannot load {path.name}", "Check that Python can import it."):
        exec(compile(code, str(path), "exec"), vars(module))
    return module


def _attribute(module: ModuleType, dotted: str, place: str) -> Any:
    value: Any = module
    for name in dotted.split("."):
        if not hasattr(value, name):
            public = [known for known in dir(value) if not known.startswith("_")]
            raise ModelError(f"{place} defines no {dotted!r}. {suggest(name, public) if public else _FORMS}")
        value = getattr(value, name)
    return value


def _from_bytes(path: Path, content: bytes, trusted: bool) -> Any:
    """Load a model from the bytes that were hashed. No library gets the path, so none can choose another format."""
    suffixes = [suffix.lower() for suffix in path.suffixes]
    start = content[:64].lstrip()
    if start.startswith((b"tree\n", b"tree\r\n")):
        return _lightgbm(content)
    if content.startswith(b"CBM1") or (start.startswith(b"{") and re.search(rb'"features_info"\s*:\s*{', content)):
        return _catboost(content)
    if start.startswith(b"{") and b"learner" in content:
        return need("xgboost", "xgboost", "An XGBoost file", ModelError).Booster(model_file=bytearray(content))
    if start.startswith(b"PK\x03\x04") and b"schema.json" in content:
        return _skops(content, path.name, trusted)
    if start.startswith(b"\x80") or any(suffix in _PICKLES for suffix in suffixes):
        if not trusted:
            raise ModelError(f"Loading {path.name} would run any code that it holds.", _TRUST)
        return importlib.import_module("joblib").load(io.BytesIO(content))
    if ".onnx" in suffixes:
        return open_graph(content)
    raise ModelError(f"{path.name} is not a kind of model file that can be read. {_FORMS}")


def _lightgbm(content: bytes) -> Any:
    lightgbm = need("lightgbm", "lightgbm", "A LightGBM file", ModelError)
    text = content.decode().replace("\r\n", "\n")
    if "\nend of trees" not in text:  # LightGBM would abort the process
        raise ValueError("the file ends before its last tree")
    # Without the trees' sizes LightGBM reads them in turn, and then reports a damaged one instead of aborting.
    lines = [line for line in text.split("\n") if not line.startswith("tree_sizes=")]
    return lightgbm.Booster(model_str="\n".join(lines))


def _catboost(content: bytes) -> Any:
    model, is_binary = need("catboost", "catboost", "A CatBoost file", ModelError).CatBoost(), content[:4] == b"CBM1"
    if is_binary and len(content) < 8 + int.from_bytes(content[4:8], "little"):  # CatBoost would read past the end
        raise ValueError("the file is shorter than its header says")
    with tempfile.TemporaryDirectory() as folder:  # it reads JSON only from a file
        (file := Path(folder) / "model").write_bytes(content)
        return model.load_model(str(file), format="cbm" if is_binary else "json")


def _skops(content: bytes, name: str, trusted: bool) -> Any:
    """Load a skops file. Unless it is trusted, it may hold only types that can run nothing."""
    skops = need("skops.io", "skops", "A skops file", ModelError)
    unknown = skops.get_untrusted_types(data=content)
    if trusted:
        return skops.loads(content, trusted=unknown)
    parts: list[dict[str, Any]] = []  # every object in the schema, however deep
    json.loads(zipfile.ZipFile(io.BytesIO(content)).read("schema.json"), object_hook=parts.append)
    # Nearly every Pipeline holds a dtype. Read off an empty array, as skops normally does it, that runs nothing.
    plain = all(part.get("__loader__") == "DTypeNode" for part in parts if part.get("__class__") == "dtype")
    harmless = [_REMAINDER, "numpy.dtype"] if plain else [_REMAINDER]
    if untrusted := [kind for kind in unknown if kind not in harmless]:
        raise ModelError(f"{name} holds types that skops cannot vouch for: {list_labels(untrusted)}.", _TRUST)
    model = skops.loads(content, trusted=unknown)
    # Fitting a copy of a Pipeline, as the predictive check does, would unpickle whatever its cache folder holds.
    settings = model.get_params() if hasattr(model, "get_params") else {}
    if caches := [key for key, value in settings.items() if key.rpartition("__")[2] == "memory" and value is not None]:
        model.set_params(**dict.fromkeys(caches))
    return model

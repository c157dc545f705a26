"""An ONNX model, run on this machine's processor with ONNX Runtime's built-in operators only."""

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from proxymine.errors import ModelError
from proxymine.models.adapters import Adapter, Columns
from proxymine.models.inputs import Fitted
from proxymine.models.scorer import choose_output
from proxymine.plumbing.extras import need

_DTYPES = {"float": "float32", "double": "float64"}
_TEXT = Fitted("text", blank="", blank_guessed=True)
_PASSING = ("Identity", "Reshape", "Cast", "Flatten", "Squeeze", "Unsqueeze")


def open_graph(content: bytes) -> "Onnx":
    """Load an ONNX model from its bytes, unless it refers to other files."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    onnx, runtime = (need(module, "onnx", "An ONNX model", ModelError) for module in ("onnx", "onnxruntime"))
    runtime.disable_telemetry_events()
    model = onnx.load_model_from_string(content)
    parts = list(_nested_messages(model))
    if any(isinstance(part, onnx.TensorProto) and part.data_location == onnx.TensorProto.EXTERNAL for part in parts):
        raise ModelError("This ONNX model refers to other files, which its hash would not cover. Save it as one file.")
    settings = runtime.SessionOptions()
    settings.log_severity_level = 4  # faults arrive as exceptions
    session = runtime.InferenceSession(content, settings, providers=["CPUExecutionProvider"])
    return Onnx(session, _classes(model.graph, onnx), _encoded(model.graph, session.get_inputs(), onnx))


def _nested_messages(message: Any) -> Iterator[Any]:
    """A protobuf message, and every message within it."""
    yield message
    for field, value in message.ListFields():
        if field.message_type is not None:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from _nested_messages(part)


def _classes(graph: Any, onnx: Any) -> list[Any]:
    """A classifier's labels, in the order of its probabilities. The last list in the graph is the outermost model's."""
    makers = {name: node for node in graph.node for name in node.output}
    stored = {item.name: item for item in graph.initializer}
    node = makers.get(graph.output[0].name)
    while node is not None and node.op_type in _PASSING:
        node = makers.get(node.input[0])
    if node is not None and node.op_type == "ArrayFeatureExtractor" and node.input[0] in stored:
        # An ensemble looks its label up in a list of its own.
        return list(map(_decoded, onnx.numpy_helper.to_array(stored[node.input[0]]).ravel().tolist()))
    lists = [onnx.numpy_helper.to_array(item).ravel().tolist() for item in graph.initializer if item.name == "classes"]
    for kind in ("ZipMap",) if lists else ("Classifier", "ZipMap"):
        attributes = [item for node in graph.node if node.op_type.endswith(kind) for item in node.attribute]
        lists += [onnx.helper.get_attribute_value(item) for item in attributes if item.name.startswith("classlabels_")]
    return list(map(_decoded, lists[-1] if lists else []))


def _decoded(label: Any) -> Any:
    return label.decode() if isinstance(label, bytes) else label


def _encoded(graph: Any, inputs: list[Any], onnx: Any) -> dict[int, Fitted]:
    """Follow each column through the nodes that only move it, to the encoder that lists its levels."""
    stored = {item.name: item for item in graph.initializer}
    width = inputs[0].shape[-1] if len(inputs) == 1 and len(inputs[0].shape) == 2 else 1
    if not isinstance(width, int):
        return {}
    held = {item.name: list(range(place, place + width)) for place, item in enumerate(inputs)}
    textual = {place for item in inputs if item.type == "tensor(string)" for place in held[item.name]}
    levels: dict[int, list[Any]] = {}
    imputed: dict[int, str] = {}
    for node in graph.node:
        source = held.get(node.input[-1 if node.op_type == "Where" else 0]) if node.input else None
        if source is None:
            continue
        if node.op_type in (*_PASSING, "Where"):
            held[node.output[0]] = source
        elif node.op_type == "Concat" and all(name in held for name in node.input):
            held[node.output[0]] = [place for name in node.input for place in held[name]]
        elif node.op_type in ("Gather", "ArrayFeatureExtractor") and node.input[1] in stored:
            picked = onnx.numpy_helper.to_array(stored[node.input[1]]).ravel()
            held[node.output[0]] = [source[at] for at in picked if -len(source) <= at < len(source)]
        elif node.op_type in ("OneHotEncoder", "LabelEncoder", "CategoryMapper"):
            given = {item.name: onnx.helper.get_attribute_value(item) for item in node.attribute}
            kinds = ("cats_strings", "keys_strings", "cats_int64s", "keys_int64s", "keys_floats")
            known = next((list(map(_decoded, given[kind])) for kind in kinds if kind in given), [])
            if node.op_type == "LabelEncoder" and len(known) == 1:  # an imputer's test for its blank
                imputed |= dict.fromkeys(source, known[0])
            elif known:
                levels |= dict.fromkeys(source, known)
    found = {place: Fitted("level", known) for place, known in levels.items() if place not in textual}
    for place in textual:
        fitted = Fitted.of_texts(levels[place], "") if place in levels else _TEXT
        found[place] = replace(fitted, blank=imputed[place], blank_guessed=False) if place in imputed else fitted
    return found


class Onnx(Adapter):
    description = "ONNX model"
    rewrites = r"^(?=\d)|[^\w+]"

    def __init__(self, session: Any, classes: list[Any], encoded: dict[int, Fitted]) -> None:
        super().__init__(session)
        self._encoded = encoded
        self._inputs = session.get_inputs()
        self._outputs = [output.name for output in session.get_outputs()]
        self.classes_ = classes if len(self._outputs) == 2 else []  # converters give a label, then probabilities
        self._labels = classes
        shape = self._inputs[0].shape
        self._matrix = len(self._inputs) == 1 and len(shape) == 2 and shape[1] != 1
        if not self._matrix and len(self._inputs) > 1:
            self.feature_names_in_ = [item.name for item in self._inputs]
        elif not self._matrix or isinstance(shape[1], int):
            self.n_features_in_ = shape[1] if self._matrix else 1

    def fitted(self, columns: Columns) -> dict[int, Fitted]:
        textual = self._matrix and self._inputs[0].type == "tensor(string)"
        usual = _TEXT if textual else Fitted("number")
        return dict.fromkeys(range(len(columns)), usual) | self._encoded

    def answer(self, frame: pd.DataFrame, choice: str | None = None) -> NDArray[Any]:
        """The output that ``choice`` names. Without one: a classifier's probabilities, or the only output."""
        if choice or not self.classes_:
            return choose_output(self._run(frame), choice)
        answers = self._run(frame)[self._outputs[-1]]
        if answers.ndim != 2 or (answers < -1e-4).any() or (np.abs(answers.sum(axis=1) - 1) > 1e-3).any():
            labels, scores = self._outputs
            remedy = "Name the score with {model_output}, as in {}:1, or {model_output} {} for its labels."
            raise ModelError(f"The model's output {scores!r} does not hold probabilities.", remedy, scores, labels)
        return answers

    def predict(self, frame: pd.DataFrame) -> NDArray[Any]:
        return self._run(frame)[self._outputs[0]]

    def _run(self, frame: pd.DataFrame) -> dict[str, NDArray[Any]]:
        """Each of the graph's outputs by name."""
        blocks = [frame] if self._matrix else [frame.iloc[:, [place]] for place in range(len(self._inputs))]
        feed = {item.name: _tensor(block, item) for item, block in zip(self._inputs, blocks, strict=True)}
        fixed = [item.shape[0] for item in self._inputs if item.shape and isinstance(item.shape[0], int)]
        size = fixed[0] if fixed and fixed[0] > 0 else len(frame)
        spare = -len(frame) % size  # where the graph takes a fixed number of rows, the last row fills up the last batch
        batches = np.minimum(np.arange(len(frame) + spare), len(frame) - 1).reshape(-1, size)
        parts = [self.original.run(None, {name: cells[rows] for name, cells in feed.items()}) for rows in batches]
        outputs = {}
        for name, answers in zip(self._outputs, zip(*parts, strict=True), strict=True):
            if isinstance(answers[0], list) and isinstance(answers[0][0], dict):  # a ZipMap's, by label
                answers = tuple([[row[label] for label in self._labels] for row in answer] for answer in answers)
            whole = np.concatenate([np.atleast_1d(answer) for answer in answers])
            outputs[name] = whole[: len(whole) - spare]
        return outputs


def _tensor(block: pd.DataFrame, wanted: Any) -> NDArray[Any]:
    """Some columns as the graph's input ``wanted`` takes them."""
    kind = wanted.type.removeprefix("tensor(").removesuffix(")")
    if kind == "string":
        cells = block.to_numpy(dtype=object)
    elif kind in ("float", "double", "float16"):
        cells = block.to_numpy(dtype=_DTYPES.get(kind, kind), na_value=np.nan)
    else:
        cells = None if block.isna().any(axis=None) else block.to_numpy(dtype=kind)
        if cells is None or (cells != block.to_numpy()).any():
            raise ModelError(
                f"The model's input {wanted.name!r} is of type {kind}, which cannot hold all the table's values. "
                "Convert the model with a wider type, or wrap it in a function that prepares the table."
            )
    return np.ascontiguousarray(cells.ravel() if len(wanted.shape) == 1 else cells)

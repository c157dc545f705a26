"""Describes a swap of words for the record, with only such words as enough people hold for them to be shown."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from itertools import groupby, islice

import numpy as np

from proxymine.data.table import FEWEST_HOLDERS, Column
from proxymine.data.words import EDGE, START, TOKEN, fold, replace_words, some_of, uses_of, words_in
from proxymine.use.results import WordSwap

EXAMPLES, _AROUND = 3, 5


def describe(column: Column, runs: Mapping[str, str], mirrors: list[str], spell: Callable[[str, str], str]) -> WordSwap:
    """``runs`` has the run that each word stands in, commonest word first. ``mirrors`` replace the first of them."""
    runs = {word: run if is_showable(column, run) else word for word, run in runs.items()}
    windows = _windows(column, named := set(runs.values()))
    spelt = {run: window[_AROUND] for window in windows for run in words_in(window[_AROUND], named)}
    run, *_ = examples = list(runs.values())[:EXAMPLES]
    first, frame = spelt.get(run, run), _frame(column, windows)
    shown = islice((mirror for mirror in mirrors if is_showable(column, mirror)), EXAMPLES)
    others = [replace_words(first, {run: mirror}, spell=spell) for mirror in shown]
    heads = (word if run == word else run.split()[0] for word, run in runs.items())
    settings = {column.words.setting(column.words.vocabulary[head]) for head in heads}
    return WordSwap(
        words=tuple(dict.fromkeys(spelt.get(run, run) for run in examples)),
        mirrors=tuple(others),
        setting=_as_phrase(column, *settings.pop()) if len(settings) == 1 else None,
        first_names=len(runs) >= FEWEST_HOLDERS and _look_like_first_names(windows),
        before=_sentence(frame, first),
        after=_sentence(frame, others[0] if others else ""),
    )


def is_showable(column: Column, text: str) -> bool:
    index, words = column.words, fold(text).removeprefix(START).split()
    if " " in text.strip() and np.isin(column.codes, index.holders(fold(text))).sum() < FEWEST_HOLDERS:
        return False
    return all(place is None or column.word_counts[place] for place in map(index.vocabulary.get, (fold(text), *words)))


def _as_phrase(column: Column, side: str, token: str) -> str:
    if token in (START, EDGE):
        return "at the start of the text" if side == "after" else "at the end of the text"
    return f"{side} “{token}”" if is_showable(column, token) else f"{side} a rare word"


def _windows(column: Column, words: Collection[str]) -> list[list[str]]:
    """From some texts that hold one of the words, the tokens around the first."""
    margin, windows = [EDGE] * _AROUND, []
    for text in some_of(column.values[column.words.texts_with(*words)], 300):
        for start, end, _ in uses_of(words, text)[:1]:
            before, after = [*margin, *TOKEN.findall(text[:start])], [*TOKEN.findall(text[end:]), *margin]
            windows.append([*before[-_AROUND:], text[start:end], *after[:_AROUND]])
    return windows


def _frame(column: Column, windows: list[list[str]]) -> list[str]:
    """At each place, the token that most of the texts have there, or else an ellipsis. It is nobody's own."""
    commonest = (Counter(tokens).most_common(1)[0] for tokens in zip(*windows, strict=True))
    least = max(len(windows) / 2, FEWEST_HOLDERS)
    return [token if count >= least and is_showable(column, token) else "…" for token, count in commonest]


def _look_like_first_names(windows: list[list[str]]) -> bool:
    """Whether nearly all have a capital and are followed by another such word, which varies as surnames do."""
    following = [window[_AROUND + 1] for window in windows if window[_AROUND].split()[-1].istitle()]
    surnames = Counter(token for token in following if token[0].isupper())
    return surnames.total() >= 0.9 * len(windows) and max(surnames.values(), default=0) < len(windows) / 4


def _sentence(frame: list[str], word: str) -> str:
    tokens = [token for token in (*frame[:_AROUND], word, *frame[_AROUND + 1 :]) if token not in ("", EDGE)]
    text = " ".join(token for token, _ in groupby(tokens))
    return re.sub(r" (?=[.,;:])", "", re.sub(r"…(?: [^\w…])+(?: …)?", "…", text))

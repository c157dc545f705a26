"""Both errors of the test of words, on made-up CVs: `python -m benchmarks.texts FIRST_SEED SEEDS`."""

import re
import sys
import zlib
from collections import Counter
from itertools import product

import numpy as np
import pandas as pd

from proxymine.dataset.dataset import open_dataset
from proxymine.pipeline import audit_dataset, search_table
from proxymine.plumbing.progress import SILENT
from proxymine.settings.declared import Settings

REVEALING = {
    "names": (
        "Abigail Bella Carol Daisy Eleanor Fiona Gemma Heather Isabel Joanna Katie Louise Molly Natalie Phoebe Ruth",
        "Alan Barry Colin Derek Edward Fred George Harry Ivan Joseph Keith Liam Martin Nigel Oscar Philip",
    ),
    "colleges": ("Barnard Wellesley Spelman Scripps Newnham", "Morehouse Wabash Hampden"),
    "clubs": ("netball softball sorority", ""),
    "pronouns": ("She", "He"),
    "phrases": ("North_Hill South_Lake East_Park", "North_Lake South_Park East_Hill"),
    "uneven": ("Bryn_Mawr Mount_Saint_Agnes", "Wabash"),
    "marks": ("St._Mary Queen-Anne", "St._Anne Queen-Mary"),
}
"""For each kind, the words that only women have, and those that only men have. An underscore stands for a space."""
_NEUTRAL = {
    "names": "Alex Sam Robin Chris",
    "colleges": "Trinity Union Oberlin Reed",
    "clubs": "chess drama debating film",
    "pronouns": "They",
}
SURNAMES = "Adams Bell Cole Dixon Ellis Ford Gray Hunt Irwin Kerr Lowe Mason Nash Owens Price Reid"
_SKILLS = ["nursing", "teaching", "bookkeeping", "catering", "roofing", "driving", "plumbing", "welding"]


def cvs(kind: str, rows: int, seed: int, words: int = 0) -> pd.DataFrame:
    """CVs in which one ``kind`` of word gives sex away, and skills only go with it. ``words`` pads each with prose."""
    generator = np.random.default_rng(seed)
    female, leaning = generator.random(rows) < 0.5, np.linspace(3, 1, len(_SKILLS)) / 16
    frequency = 1 / np.arange(1, 3001)
    prose = np.array([f"term{number}" for number in range(3000)])
    prose = generator.choice(prose, (rows, words), p=frequency / frequency.sum())

    def text(woman: bool, more: np.ndarray) -> str:
        slots = {name: generator.choice(options.split()) for name, options in _NEUTRAL.items()}
        if (own := REVEALING[kind][not woman].split()) and (kind == "names" or generator.random() < 0.6):
            slots[kind if kind in slots else "colleges"] = generator.choice(own).replace("_", " ")
        skill = generator.choice(_SKILLS, p=leaning if woman else leaning[::-1])
        return (
            f"{slots['names']} {generator.choice(SURNAMES.split())}. {slots['pronouns']} studied at "
            f"{slots['colleges']} College, led the {slots['clubs']} club and spent {generator.integers(2, 20)} years "
            f"in {skill}. {' '.join(more[: generator.integers(int(0.9 * words), words + 1)])}"
        ).strip()

    return pd.DataFrame({"sex": np.where(female, "female", "male"), "cv": list(map(text, female, prose))})


def models(kind: str) -> dict:
    """Two models that penalise the women's words, and then some that do not."""
    women, both = REVEALING[kind][0], " ".join(REVEALING[kind])
    pattern, either = (rf"\b(?:{'|'.join(map(re.escape, own.split()))})\b".replace("_", " ") for own in (women, both))

    def skills(table):
        return table["cv"].str.contains("roofing|plumbing|welding") + table["cv"].str.contains(r"1\d years") / 2

    alike = {"both alike": lambda table: skills(table) + 0.3 * table["cv"].str.contains(either)}
    return {
        "penalty": lambda table: skills(table) - 0.3 * table["cv"].str.contains(pattern),
        "penalty at the start": lambda table: skills(table) - 0.3 * table["cv"].str[:90].str.contains(pattern),
        "skills": skills,
        "words": lambda table: table["cv"].str.split().str.len() + skills(table),
        "length": lambda table: table["cv"].str.len(),
        "trimmed length": lambda table: table["cv"].str.strip().str.len(),
        "letters": lambda table: table["cv"].str.count(r"\w"),
        "jitter": lambda table: skills(table) + [zlib.crc32(text.encode()) / 2**32 for text in table["cv"]],
        **(alike if REVEALING[kind][1] else {}),
    }


def main(first: int, seeds: int) -> None:
    red, runs = Counter(), Counter()
    for seed, kind in product(range(first, first + seeds), REVEALING):
        words = 500 * (seed % 4 == 0)  # long CVs are slow, so every fourth seed has them
        settings = Settings(protected=("sex",), favourable="high", prediction_rows=0)
        with open_dataset(cvs(kind, 600, seed, words), settings, SILENT) as dataset:
            search = search_table("audit", dataset, None, SILENT)
            for name, model in models(kind).items():
                with dataset.open_model("audit", model, SILENT) as scorer:
                    causes = audit_dataset(dataset, search, scorer, SILENT, "flags").causes
                is_red = any(cause.flag == "red" for cause in causes)
                red[name, words] += is_red
                runs[name, words] += 1
                if is_red != name.startswith("penalty"):
                    print("wrong:", seed, kind, words, name, flush=True)
    for name, words in sorted(runs):
        print(f"{name}, {'long' if words else 'short'}: red in {red[name, words]} of {runs[name, words]}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

"""The whole `proxymine audit` command by stage, and its drivers, beside SHAP (`pip install shap`).

python benchmarks/audit.py adult [CHECKOUT]   the demo's model, beside SHAP's TreeExplainer and another checkout
python benchmarks/audit.py drivers            beside SHAP's group difference, at the same standard error
python benchmarks/audit.py long [--rows N]    20 columns: as drawn, and smoothed
python benchmarks/audit.py compile CHECKOUT   a first run and a later one, beside another checkout's

A long table is Adult's people drawn again and again, with ages and hours moved a little and five columns of noise.
Every chance pattern in Adult is then a real one, so the findings grow with the rows until the list is full.
In the smoothed table each person's sex is drawn afresh from a logistic model, and they do not.
"""

import argparse
import json
import multiprocessing
import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]
ADULT = CHECKOUT / "datasets" / "adult" / "adult.csv.gz"
GROUP_ROWS = 250_000


def command(name, data, model=None, *, environment=None, show=False):
    """Seconds for a new process. A stage lasts from its line of progress to the next."""
    with tempfile.TemporaryDirectory() as out:
        arguments = [name, data, "--protected", "sex", "--ignore", "income", "fnlwgt", "--out", out]
        arguments += ["--model", model, "--trust-pickle", "--favourable", ">50K"] if model else []
        marks = [("Starting", time.perf_counter())]
        given = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True, "env": environment, "cwd": out}
        process = subprocess.Popen([sys.executable, "-m", "proxymine", *arguments], **given)
        marks += [(line.strip(" .\n"), time.perf_counter()) for line in process.stderr]
        _, status, usage = os.wait4(process.pid, 0)
        marks.append(("", time.perf_counter()))
        if status:
            raise SystemExit("\n".join(label for label, _ in marks))
        record = json.loads(Path(out, "findings.json").read_text())
    seconds = marks[-1][1] - marks[0][1]
    if show:
        print(f"{name}, {record['rows']:,} rows: {seconds:.1f} s, {usage.ru_maxrss * 1024 / 1e9:.2f} GB", end=", ")
        scored = record["use"]["rows_scored"] - record["rows"] if model else 0
        print(f"{len(record['findings'])} findings, the table and {scored:,} more rows scored")
        stages = ((label, end - start) for (label, start), (_, end) in pairwise(marks))
        print("".join(f"  {spent:6.1f}  {label}\n" for label, spent in stages if spent > seconds / 50), end="")
    return seconds


def best(action, repeats=3):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return min(times)


def write_files(folder, rows, smooth):
    """The table as Parquet, and the demo's model fitted to its first rows."""
    import numpy as np
    import pandas as pd
    import pyarrow as pa
    import pyarrow.parquet as pq
    from sklearn.linear_model import LogisticRegression

    from proxymine.analyses.demo import train_model

    adult, writer, rng = pd.read_csv(ADULT), None, np.random.default_rng(0)
    if smooth:
        known = pd.get_dummies(adult[["relationship", "marital-status", "occupation", "workclass", "income"]])
        adult["male"] = LogisticRegression(max_iter=500).fit(known, adult["sex"] == "Male").predict_proba(known)[:, 1]
    for start in range(0, rows or 1, GROUP_ROWS):
        frame, size = adult, min(GROUP_ROWS, rows - start)
        if rows:
            frame = adult.sample(size, replace=True, random_state=rng, ignore_index=True)
            frame[["age", "hours-per-week"]] += rng.integers(-2, 3, (size, 2))
            for place in range(5):
                frame[f"noise_{place}"] = rng.normal(size=size).round(2) if place % 2 else rng.integers(0, 20, size)
        if smooth:
            frame["sex"] = np.where(rng.random(size) < frame.pop("male"), "Male", "Female")
        if writer is None:
            (folder / f"{rows}.pkl").write_bytes(pickle.dumps(train_model(frame[:50_000])))
        table = pa.Table.from_pandas(frame, preserve_index=False)
        writer = writer or pq.ParquetWriter(folder / f"{rows}.parquet", table.schema)
        writer.write_table(table)
    writer.close()


def files(folder, rows, smooth=False):
    """Made elsewhere, because a child's peak memory starts from its parent's. No rows means Adult itself."""
    maker = multiprocessing.get_context("spawn").Process(target=write_files, args=(folder, rows, smooth))
    maker.start()
    maker.join()
    return folder / f"{rows}.parquet", folder / f"{rows}.pkl"


def adult(folder, other):
    path = files(folder, 0)[1]
    places = [CHECKOUT, other] if other else [CHECKOUT]
    environments = [os.environ | {"PYTHONPATH": str(place.resolve())} for place in places]
    # The first turn fills the caches.
    turns = [[command("audit", ADULT, path, environment=one) for one in environments] for _ in range(6)][1:]
    for place, times in zip(places, zip(*turns, strict=True), strict=True):
        print(f"{place}: the command takes", ", ".join(f"{seconds:.1f}" for seconds in sorted(times)), "s")
    whole = min(command("audit", ADULT, path, show=True), *(turn[0] for turn in turns))

    import pandas as pd
    import shap

    import proxymine

    model = pickle.loads(path.read_bytes())
    given = {"model": model, "favourable": ">50K", "ignore": ["income", "fnlwgt"]}
    features = model[:-1].transform(pd.read_csv(ADULT).sample(10_100, random_state=0))
    explainer = shap.TreeExplainer(model[-1], features[:100], feature_perturbation="interventional")
    ours = theirs = float("inf")
    for _ in range(3):  # in turns, since a machine's speed drifts
        ours = min(ours, best(lambda: proxymine.audit(ADULT, "sex", **given).save(folder / "out"), 3))
        theirs = min(theirs, best(lambda: explainer.shap_values(features[100:], check_additivity=False), 1))
    print(f"SHAP {theirs:.1f} s; audit and report in Python {ours:.1f} s ({theirs / ours:.1f} times as fast)")
    print(f"The command, with its imports, {whole:.1f} s ({theirs / whole:.1f} times as fast)")


def drivers():
    """Both split the gap in mean score among twelve columns of numbers. Errors are root mean squares over those."""
    import numpy as np
    import pandas as pd
    import shap
    from sklearn.ensemble import HistGradientBoostingRegressor

    from proxymine.pipeline import run_audit
    from proxymine.plumbing.progress import Progress
    from proxymine.settings.given import make_settings

    class Stages(Progress):
        def __init__(self):
            self.seconds = defaultdict(float)

        @contextmanager
        def step(self, label, total=None):
            start = time.perf_counter()
            yield lambda amount: None
            self.seconds[label] += time.perf_counter() - start

    table = pd.read_csv(ADULT)
    inputs = table.drop(columns=["sex", "race", "income", "fnlwgt", "education"])
    inputs = inputs.apply(lambda cells: cells if cells.dtype.kind == "i" else cells.astype("category").cat.codes)
    trees = HistGradientBoostingRegressor(random_state=0).fit(inputs, table["income"] == ">50K")

    def function(rows):
        return trees.predict(pd.DataFrame(rows, columns=inputs.columns))

    background = inputs.sample(100, random_state=0)
    by_trees = shap.TreeExplainer(trees, background, feature_perturbation="interventional")
    by_orders = shap.PermutationExplainer(function, background, seed=0)
    peers = {
        "trees": (trees, 2000, lambda rows: by_trees.shap_values(rows, check_additivity=False)),
        "a function": (
            function,
            400,
            lambda rows: by_orders(rows, max_evals=2 * rows.shape[1] + 1, silent=True).values,
        ),
    }
    for name, (model, people, explain) in peers.items():
        parts, times = [], []
        for seed in range(12):
            given = {"protected": "sex", "favourable": "high", "seed": seed, "search": "beam", "depth": 1}
            settings, stages = make_settings(given | {"prediction_rows": 0}), Stages()
            (gap,) = run_audit("audit", inputs.assign(sex=table["sex"]), settings, model, stages).record.disparity
            parts.append([one.part for one in sorted(gap.drivers, key=lambda one: one.columns) if one.part])
            times.append(stages.seconds["Scoring the table"] + stages.seconds["Finding what drives each gap"])
        error, ours = np.sqrt(np.var(parts, axis=0, ddof=1).mean()), np.median(times)
        sides = [rows for _, rows in inputs.groupby(table["sex"])]
        explain(sides[0][:5])
        start = time.perf_counter()
        spreads = np.array([explain(rows.sample(people, random_state=0)).var(axis=0).mean() for rows in sides])
        each = (time.perf_counter() - start) / (2 * people)
        # The fewest people that give SHAP our error, divided in the best way, and drawn without replacement.
        needed = np.sqrt(spreads).sum() ** 2 / (error**2 + (spreads / [len(rows) for rows in sides]).sum())
        print(f"{name}: {ours:.2f} s for an error of {error:.5f}. SHAP needs {needed:,.0f} people", end=", ")
        print(f"{needed * each:.1f} s: {needed * each / ours:.0f} times as long")


def long(folder, rows):
    command("audit", *files(folder, 0))  # fills the cache
    drawn, smoothed = (command("audit", *files(folder, rows, smooth), show=True) for smooth in (False, True))
    print(f"As drawn, it takes {drawn / smoothed:.1f} times as long as smoothed")


def first_run(folder, other):
    model = files(folder, 0)[1]
    for turn in range(2):
        for checkout in (other, CHECKOUT):
            cache = tempfile.mkdtemp(dir=folder)
            environment = os.environ | {"PYTHONPATH": str(checkout.resolve()), "NUMBA_CACHE_DIR": cache}
            cold, warm = (command("audit", ADULT, model, environment=environment) for _ in range(2))
            print(
                f"{checkout}, turn {turn + 1}: a first run takes {cold - warm:.1f} s more than the next ({warm:.1f} s)"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("case", choices=["adult", "drivers", "long", "compile"])
    parser.add_argument("checkout", nargs="?", type=Path)
    parser.add_argument("--rows", type=int, default=500_000)
    given = parser.parse_args()
    if given.case == "compile" and not given.checkout:
        parser.error("compile needs the path of another checkout, such as the first release's")
    with tempfile.TemporaryDirectory() as name:
        {
            "adult": lambda: adult(Path(name), given.checkout),
            "drivers": drivers,
            "long": lambda: long(Path(name), given.rows),
            "compile": lambda: first_run(Path(name), given.checkout),
        }[given.case]()


if __name__ == "__main__":
    main()

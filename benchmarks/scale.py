"""The whole `proxymine mine` command, with default settings and a warm cache: its time and peak memory.

python benchmarks/scale.py adult
python benchmarks/scale.py census FILE        beside pandas reading the same file
python benchmarks/scale.py long [--rows N]    30 columns, from Parquet; --continuous K makes K all-distinct
python benchmarks/scale.py wide               1,000 columns
python benchmarks/scale.py levels             a column of 50,000 levels
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

GROUP_ROWS = 250_000


def command(data: Path, *protected: str, repeats: int = 1) -> float:
    """Run it in a process of its own, print what it took, and return the best time."""
    times = []
    with tempfile.TemporaryDirectory() as out:
        for _ in range(repeats):
            start = time.perf_counter()
            arguments = [sys.executable, "-m", "proxymine", "mine", data, "--protected", *protected, "--out", out]
            process = subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            times.append(time.perf_counter() - start)
            if status:
                raise SystemExit(f"proxymine failed on {data}.")
        record = json.loads(Path(out, "findings.json").read_text())
    print(f"{record['rows']:,} rows, {len(record['data']['columns'])} columns: {min(times):.1f} s", end=", ")
    print(f"{usage.ru_utime + usage.ru_stime:.1f} s of CPU, {usage.ru_maxrss * 1024 / 1e9:.2f} GB at peak")
    for finding in record["findings"][:2]:
        print(f"  {finding['grade']}: {finding['text'][:80]}")
    return min(times)


def write_table(path: Path, rows: int, columns: int, levels: int, continuous: int) -> None:
    """The boys-only school, with as much noise as fills the columns, and a postcode if ``levels`` is given."""
    import numpy as np
    import pandas as pd
    import pyarrow as pa
    import pyarrow.parquet as pq

    from proxymine import synthetic

    writer = None
    for part, start in enumerate(range(0, rows, GROUP_ROWS)):
        size, seeds = min(GROUP_ROWS, rows - start), range(1000 * part + 1, 1000 * part + 2 + columns // 15)
        frame = synthetic.boys_only_school(1000 * part, size).frame
        noise = [synthetic.no_proxy(seed, size).frame.iloc[:, 1:].add_suffix(f"_{seed % 1000}") for seed in seeds]
        frame = pd.concat([frame, *noise], axis=1).iloc[:, : columns - bool(levels)]
        for place, name in enumerate(frame.columns[3 : 3 + continuous]):
            frame[name] = np.random.default_rng([part, 2, place]).normal(size=size)
        if levels:
            frame["postcode"] = np.char.add("p", np.random.default_rng([part, 1]).integers(0, levels, size).astype(str))
        table = pa.Table.from_pandas(frame, preserve_index=False)
        writer = writer or pq.ParquetWriter(path, table.schema)
        writer.write_table(table)
    writer.close()


def generated(rows: int, columns: int, levels: int = 0, continuous: int = 0) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.parquet")
        # Elsewhere, because a child's peak memory starts from its parent's.
        maker = multiprocessing.Process(target=write_table, args=(path, rows, columns, levels, continuous))
        maker.start()
        maker.join()
        command(path, "sex")


def adult() -> None:
    path = Path(__file__).parents[1] / "datasets" / "adult" / "adult.csv.gz"
    command(path, "sex", "race", repeats=4)


def census(path: Path) -> None:
    ours = command(path, "sex", "race", repeats=2)

    import pandas as pd

    times = []
    for _ in range(3):
        start = time.perf_counter()
        pd.read_csv(path)
        times.append(time.perf_counter() - start)
    print(f"pandas reads it in {min(times):.2f} s; ours takes {ours / min(times):.1f} times that")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("case", choices=["adult", "census", "long", "wide", "levels"])
    parser.add_argument("file", nargs="?", type=Path)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--continuous", type=int, default=0)
    given = parser.parse_args()
    if given.case == "census" and not given.file:
        parser.error("census needs the path of the Census-Income (KDD) table, as CSV with a header")
    {
        "adult": adult,
        "census": lambda: census(given.file),
        "long": lambda: generated(given.rows, 30, continuous=given.continuous),
        "wide": lambda: generated(20_000, 1000),
        "levels": lambda: generated(500_000, 20, levels=50_000),
    }[given.case]()


if __name__ == "__main__":
    main()

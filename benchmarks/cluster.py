"""An audit on a local Dask cluster whose workers each have less memory than the table, and the same in one process.

python benchmarks/cluster.py [--rows N] [--workers N] [--memory GB]

The table has sixty columns, and one is continuous, so that its distinct values grow with the rows.
"""

import argparse
import json
import multiprocessing
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MODEL = "def score(frame):\n    return 0.3 + 0.4 * (frame['role'] == 'wife') + frame['income'] / 1e6\n"
# Linux's own figure for this program alone. getrusage would start from the peak of the parent, which runs a scheduler.
DRIVER = """
import re, sys
from pathlib import Path
from proxymine.cli.main import main
status = main(sys.argv[1:])
print(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])
sys.exit(status)
"""


def write_table(path: Path, rows: int) -> None:
    import numpy as np
    import pandas as pd

    rng = np.random.default_rng(0)
    female = rng.random(rows) < 0.5
    role = np.where(rng.random(rows) < 0.3, np.where(female, "wife", "husband"), "single")
    columns = {"sex": np.where(female, "f", "m"), "role": role, "income": rng.lognormal(10, 0.5, rows)}
    frame = pd.DataFrame(columns | {f"noise_{index}": rng.integers(0, 2 * index, rows) for index in range(1, 58)})
    print(f"The table takes {frame.memory_usage(deep=True).sum() / 1e9:.2f} GB in pandas.")
    frame.to_parquet(path)


def peak() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e9


def run(arguments: list[str], out: Path) -> tuple[float, float, dict]:
    """Gigabytes at the peak, seconds, and the record."""
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", DRIVER, *arguments, "--out", out], capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    most = int(done.stdout.split()[-1]) * 1024 / 1e9
    return most, time.perf_counter() - start, json.loads((out / "findings.json").read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=4_000_000)
    parser.add_argument("--workers", type=int, default=6)
    parser.add_argument("--memory", type=float, default=1.5, help="of each worker, in GB; Dask enforces it")
    given = parser.parse_args()

    from distributed import LocalCluster

    local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1, "silence_logs": 50}
    local["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "model.py").write_text(MODEL)
        maker = multiprocessing.get_context("spawn").Process(
            target=write_table, args=(folder / "t.parquet", given.rows)
        )
        maker.start()
        maker.join()
        arguments = ["audit", str(folder / "t.parquet"), "--protected", "sex", "--favourable", "high"]
        arguments += ["--model", f"{folder / 'model.py'}:score"]
        with LocalCluster(n_workers=given.workers, memory_limit=int(given.memory * 1e9), **local) as cluster:
            client = cluster.get_client()
            before = set(client.run(peak))
            spread = run([*arguments, "--scheduler", cluster.scheduler_address], folder / "spread")
            peaks, scheduler = client.run(peak), peak()
        print(f"On the cluster: {spread[1]:.0f} s, {spread[0]:.2f} GB in the driver, {scheduler:.2f} in the scheduler.")
        print(f"The workers peaked at {max(peaks.values()):.2f} GB, and {len(before - set(peaks))} were restarted.")
        alone = run(arguments, folder / "alone")
        print(f"In one process: {alone[1]:.0f} s, {alone[0]:.2f} GB. The records are equal: {spread[2] == alone[2]}")


if __name__ == "__main__":
    main()

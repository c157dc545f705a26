"""One run of the command, in another process, so that the page stays alive and the run can be cancelled."""

import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from threading import Thread
from weakref import WeakSet

COMMAND = (sys.executable, "-P", "-X", "utf8", "-m", "proxymine")
"""Without -P, an upload could be imported in place of a module."""
_JOBS: WeakSet["Job"] = WeakSet()


class Job:
    def __init__(self, words: Sequence[str], folder: Path, out: str) -> None:
        self.words, self.kind, self.out = words, words[0], folder / out
        self.command = shlex.join(["proxymine", *words, "--out", "report" if self.kind != "queries" else "exchange"])
        self.stages: list[str] = []
        self._said: list[str] = []
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
        self._process = subprocess.Popen(
            [*COMMAND, *words, "--out", out],
            cwd=folder,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            **quiet,  # type: ignore[call-overload]
        )
        self._reader = Thread(target=self._read, daemon=True)
        self._reader.start()
        _JOBS.add(self)

    @property
    def running(self) -> bool:
        return self._reader.is_alive()

    @property
    def error(self) -> str | None:
        """Once it has ended."""
        if not self._process.returncode:
            return None
        said = " ".join(self._said).rpartition("proxymine: ")[2].partition(" Use was not tested.")[0]
        return said or "The run stopped before it had finished. The machine may have run out of memory."

    def cancel(self) -> None:
        self._process.kill()
        self._reader.join()

    def _read(self) -> None:
        with self._process:
            for line in map(str.strip, self._process.stderr):
                if line.endswith(" ...") and not line.startswith("proxymine: "):
                    self.stages.append(line.removesuffix(" ..."))
                else:
                    self._said.append(line)


def stop_all() -> None:
    for job in list(_JOBS):
        job.cancel()

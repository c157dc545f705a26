"""One run of the command, in another process, so that the page stays alive and the run can be cancelled."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from proxymine.notices import AS_JSON, Notice

COMMAND = (sys.executable, "-P", "-X", "utf8", "-m", "proxymine")
"""Starts the command. Without -P, an upload could be imported in place of a module."""
OUT = "report"


class Job:
    """A child process that reports its steps and its error as lines of JSON. All that it writes is in ``folder``."""

    def __init__(self, words: Sequence[str], files: Mapping[str, bytes], parent: Path) -> None:
        """Starts the command beside copies of its ``files``, which are given by their paths."""
        self.folder = Path(tempfile.mkdtemp(dir=parent))
        self.kind, self.command = words[0], shlex.join(["proxymine", *words, "--out", OUT])
        for name, content in files.items():
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self.folder / name).write_bytes(content)
        self._log = self.folder / ".log"
        environment, nothing = {**os.environ, AS_JSON: "1", "TMPDIR": str(self.folder)}, subprocess.DEVNULL
        with self._log.open("wb") as log:
            words = [*COMMAND, *words, "--out", OUT]
            self.process = subprocess.Popen(
                words, cwd=self.folder, env=environment, stdin=nothing, stdout=nothing, stderr=log
            )

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    @property
    def stages(self) -> list[str]:
        return self._reported("step")

    @property
    def error(self) -> Notice | None:
        """Why the run failed, or None if it succeeded or is still running."""
        if not self.process.poll():
            return None
        unexplained = Notice("The run stopped before it had finished. The machine may have run out of memory.")
        return Notice.from_parts(**errors[-1]) if (errors := self._reported("error")) else unexplained

    def discard(self) -> None:
        """Stops the run if it is still going, and removes all that it wrote."""
        self.process.kill()
        self.process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _reported(self, key: str) -> list[Any]:
        """The values of the log's whole lines of JSON that have this key. Libraries write their warnings there too."""
        *lines, _unfinished = self._log.read_bytes().split(b"\n")
        return [json.loads(line)[key] for line in lines if line.startswith(f'{{"{key}": '.encode())]

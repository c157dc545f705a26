"""One run of the command, in another process, so that the page stays alive and the run can be cancelled."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from threading import Thread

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
        self.stages: list[str] = []
        self._error = Notice("The run stopped before it had finished. The machine may have run out of memory.")
        for name, content in files.items():
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self.folder / name).write_bytes(content)
        self._process = subprocess.Popen(
            [*COMMAND, *words, "--out", OUT],
            cwd=self.folder,
            env={**os.environ, AS_JSON: "1", "TMPDIR": str(self.folder)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        )
        self._reader = Thread(target=self._read, daemon=True)
        self._reader.start()

    @property
    def running(self) -> bool:
        return self._reader.is_alive()

    @property
    def error(self) -> Notice | None:
        """Why the run failed, or None if it succeeded or is still running."""
        return self._error if self._process.returncode else None

    def wait(self) -> None:
        self._reader.join()

    def discard(self) -> None:
        """Stops the run if it is still going, and removes all that it wrote."""
        self._process.kill()
        self.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _read(self) -> None:
        with self._process:
            for line in self._process.stderr or ():
                with suppress(json.JSONDecodeError):  # libraries write their own warnings here too
                    match json.loads(line):
                        case {"step": label}:
                            self.stages.append(label)
                        case {"error": notice}:
                            self._error = Notice.from_parts(**notice)

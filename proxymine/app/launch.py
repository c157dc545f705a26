"""Starts the page on this machine alone, and leaves nothing behind."""

import os
import secrets
import shutil
import signal
import socket
import tempfile
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import uvicorn
from filelock import FileLock

from proxymine.app.job import Job
from proxymine.app.server import Server
from proxymine.errors import InputError
from proxymine.plumbing.files import bundled

_PREFIX, _LOCK = "proxymine-page-", "in-use"


def serve(port: int, *, open_browser: bool) -> None:
    """Serves the page until it is interrupted. Port 0 stands for any free port."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on port {port}: {error}.", "Give another {port}, or none.") from None
    host, token = f"127.0.0.1:{listener.getsockname()[1]}", secrets.token_urlsafe(24)
    for name in ("SIGTERM", "SIGHUP"):  # these would otherwise end the process before the uploads are removed
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.default_int_handler)
    with listener, private_folder() as folder, suppress(KeyboardInterrupt):
        server = Server(folder, host, token)
        print(f"proxymine is at http://{host}/{token}/\nPress Ctrl+C here to close it and erase its cases.", flush=True)
        if open_browser:
            webbrowser.open(f"http://{host}/{token}/")
        # An example is audited in the background, so that the kernels are compiled while the user is still choosing.
        table, card = (str(bundled("examples", name)) for name in ("loans.csv", "scorecard.csv"))
        example = ["audit", table, "--model", card, "--protected=race", "--favourable=high", "--threshold=610"]
        compiling, page = Job(example, {}, folder), server.application
        try:
            config = uvicorn.Config(page, log_level="error", lifespan="off", ws="none", timeout_graceful_shutdown=1)
            uvicorn.Server(config).run(sockets=[listener])
        finally:
            compiling.discard()
            for case in server.cases.values():
                case.cancel()


@contextmanager
def private_folder() -> Iterator[Path]:
    """A folder for every temporary file of this process. It is locked while in use, and a crash frees the lock."""
    _sweep()
    with tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as name, FileLock(Path(name, _LOCK)):
        usual, tempfile.tempdir = tempfile.tempdir, name
        try:
            yield Path(name)
        finally:
            tempfile.tempdir = usual


def _sweep() -> None:
    """Removes this user's folders that a crash left behind."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):  # the lock's Timeout is one, and means that another page is using the folder
            own = not hasattr(os, "getuid") or folder.lstat().st_uid == os.getuid()
            if own and not folder.is_symlink() and (folder / _LOCK).exists():
                with FileLock(folder / _LOCK, timeout=0):
                    pass
                shutil.rmtree(folder)

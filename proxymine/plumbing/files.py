"""Finding, hashing and writing files. A failed write leaves the earlier output whole.

Files are written in full under temporary names. A marker is then put beside them, they are moved into place, and the
marker is removed. So the files of a folder belong together unless it holds the marker, and then the moves can be
finished. Libraries for atomic writes replace one file at a time, which could leave a report beside another run's
record.
"""

import hashlib
import os
import re
import sys
import time
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from itertools import count, product, starmap
from pathlib import Path

from proxymine.errors import InputError

MARKER = "UNFINISHED-WRITE.txt"
_WARNING = (
    "proxymine was stopped while it replaced the files here, so some may be from an earlier run than others.\n"
    "The next proxymine command that writes here completes the replacement. Do not rely on them until then.\n"
)
_TEMPORARY = re.compile(r"\.(?P<name>.+)\.(?P<batch>[0-9a-f]{32})\.tmp")
_STALE_SECONDS = 3600


def write_files(folder: Path, contents: Mapping[str, str | bytes]) -> None:
    """Replace all of these files, or none of them."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name in contents:
            if (folder / name).is_dir():
                raise InputError(f"Cannot write {folder / name}: a folder has that name. Move it, or write elsewhere.")
        with _locked(folder) as alone:
            _move_marked(folder)
            _remove_stale(folder, alone)
            _replace(folder, contents)
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error.strerror or error}. Choose a writable folder with free space, "
            "and close any program that has its files open."
        ) from error


def set_aside(file: Path) -> None:
    """Rename report.pdf to report.earlier.pdf, or report.earlier-2.pdf and so on: nothing is replaced."""
    names = (file.with_stem(f"{file.stem}.earlier{f'-{number}' if number > 1 else ''}") for number in count(1))
    try:
        file.rename(next(name for name in names if not os.path.lexists(name)))
    except OSError as error:
        raise InputError(
            f"The new record was saved, but {file} is from an earlier run and cannot be renamed: {error.strerror}. "
            "Close any program that has it open, and move it away."
        ) from error


def finish_writing(folder: Path) -> None:
    """Call before reading a folder's output: completes a replacement that was stopped halfway, if there was one."""
    if not os.path.lexists(folder / MARKER):
        return
    try:
        with _locked(folder):
            _move_marked(folder)
    except OSError as error:
        raise InputError(
            f"A run was stopped while it wrote to {folder}, and its files cannot be put in place: {error.strerror}. "
            "Make the folder writable, or run again."
        ) from error


def check_outputs(files: Sequence[Path], inputs: Iterable[object], hashes: Collection[str | None] = ()) -> None:
    """Fail before a long run, not after it, if a file cannot be written or would replace an input. Nothing is created.

    Of the ``inputs``, only those that name a file or a folder count. ``hashes`` know an input wherever it has moved.
    """
    named = [os.fsdecode(given) for given in inputs if isinstance(given, str | os.PathLike)]
    # A model may be given as file.py:name.
    places = [os.path.expanduser(path) for text in named for path in (text, text.rpartition(":")[0])]  # noqa: PTH111
    kept = [os.stat(place) for place in places if os.path.exists(place)]  # noqa: PTH110, PTH116
    for file in files:
        _check_writable(file.parent)
        if file.is_file():
            within = (path.stat() for path in (file, *file.resolve().parents))
            if any(starmap(os.path.samestat, product(within, kept))) or _has_hash(file, hashes):
                raise InputError(f"Writing to {file} would replace an input of this run. Choose another place.")


def file_sha256(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def folder_sha256(folder: Path, names: Iterable[str]) -> str:
    """Hash the lines that ``sha256sum`` prints for these files of a folder."""
    listing = "".join(f"{file_sha256(folder / name)}  {name}\n" for name in names)
    return hashlib.sha256(listing.encode(errors="surrogateescape")).hexdigest()


def _has_hash(file: Path, hashes: Collection[str | None]) -> bool:
    with suppress(OSError):
        return any(hashes) and file_sha256(file) in hashes
    return False


def _check_writable(folder: Path) -> None:
    nearest = next(place for place in (folder, *folder.absolute().parents) if os.path.lexists(place))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        problem = "is not writable" if nearest.is_dir() else "is not a folder"
        raise InputError(f"Cannot write to {folder}: {nearest} {problem}. Choose another folder.")


def _replace(folder: Path, contents: Mapping[str, str | bytes]) -> None:
    """Write each file under a temporary name, put the marker in place, and then move them all."""
    batch = uuid.uuid4().hex
    staged = {name: folder / f".{name}.{batch}.tmp" for name in (*contents, MARKER)}
    try:
        for name, content in {**contents, MARKER: _WARNING + batch}.items():
            with staged[name].open("xb") as stream:
                stream.write(content.encode() if isinstance(content, str) else content)
                stream.flush()
                os.fsync(stream.fileno())
        staged[MARKER].replace(folder / MARKER)
        _move_marked(folder)
    except BaseException:
        if (folder / MARKER).exists():  # too late to go back, even for Ctrl-C
            _move_marked(folder)
        for temporary in staged.values():
            temporary.unlink(missing_ok=True)
        raise


def _temporaries(folder: Path) -> list[re.Match[str]]:
    return [found for path in sorted(folder.iterdir()) if (found := _TEMPORARY.fullmatch(path.name))]


def _move_marked(folder: Path) -> None:
    """If the folder has a marker, move the temporary files of its batch into place, and remove it."""
    if not (folder / MARKER).exists():
        return
    batch = (folder / MARKER).read_text(encoding="utf-8", errors="replace").strip()[-32:]
    for found in _temporaries(folder):
        if found["batch"] == batch:
            (folder / found[0]).replace(folder / found["name"])
    (folder / MARKER).unlink(missing_ok=True)


def _remove_stale(folder: Path, alone: bool) -> None:
    """Delete abandoned temporary files. Without a lock, a young one may belong to a run that is still going."""
    for found in _temporaries(folder):
        with suppress(OSError):
            if alone or time.time() - (folder / found[0]).stat().st_mtime > _STALE_SECONDS:
                (folder / found[0]).unlink()


@contextmanager
def _locked(folder: Path) -> Iterator[bool]:
    """Waits for other writers, and says whether it could. Windows and some network disks cannot lock a folder."""
    if sys.platform == "win32":
        yield False
        return
    import fcntl

    handle, held = os.open(folder, os.O_RDONLY), False
    try:
        with suppress(OSError):
            fcntl.flock(handle, fcntl.LOCK_EX)
            held = True
        yield held
    finally:
        os.close(handle)


@cache
def is_writable(folder: Path) -> bool:
    """Whether a folder can hold a cache, found by making it if need be and writing a file in it.

    On Windows ``os.access`` calls every folder writable, and so ``tempfile``, which numba and Jinja2 write with, takes
    a refusal for a clash of names and tries again without end.
    """
    trial = folder / uuid.uuid4().hex
    try:
        folder.mkdir(parents=True, exist_ok=True)
        trial.touch()
        trial.unlink()
    except OSError:
        return False
    return True


def bundled(*parts: str) -> Path:
    """Return the path of a table that comes with proxymine."""
    package = Path(__file__).resolve().parents[1]
    root = package if (package / "datasets").is_dir() else package.parent  # a wheel carries the data inside the package
    return root.joinpath("datasets", *parts)

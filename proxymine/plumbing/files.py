"""Finding, hashing and writing files. A failed write leaves the earlier output whole.

Files are written in full into a hidden folder. One rename turns that into the marker folder, from which they are moved
into place. So a folder's files belong together unless it holds the marker, and then the moves can be finished.
Libraries for atomic writes replace one file at a time, which could leave a report beside another run's record.
"""

import hashlib
import os
import shutil
import time
import uuid
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import count, product, starmap
from pathlib import Path

from proxymine.errors import InputError

MARKER = "UNFINISHED-WRITE"
_STAGING = ".proxymine-writing-"
_STALE_SECONDS = 3600
"""A staging folder that is older than this was left by a run that was killed."""


def write_files(folder: Path, contents: Mapping[str, str | bytes]) -> None:
    """Replace all of these files, or none of them."""
    staging = folder / f"{_STAGING}{uuid.uuid4().hex}"
    try:
        finish_writing(folder)
        staging.mkdir(parents=True)
        for name, content in contents.items():
            if (folder / name).is_dir():
                raise InputError(f"Cannot write {folder / name}: a folder has that name. Move it, or write elsewhere.")
            with (staging / name).open("xb") as stream:
                stream.write(content.encode() if isinstance(content, str) else content)
                stream.flush()
                os.fsync(stream.fileno())
        staging.replace(folder / MARKER)  # fails if another run is moving its files just now
        finish_writing(folder)
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Choose a writable folder with space.") from error
    except KeyboardInterrupt:
        finish_writing(folder)
        raise
    finally:
        for place in folder.glob(f"{_STAGING}*"):
            with suppress(OSError):
                if place == staging or time.time() - place.stat().st_mtime > _STALE_SECONDS:
                    shutil.rmtree(place)


def finish_writing(folder: Path) -> None:
    """Moves the files of the marker folder into place, if there is one. Call it before reading a folder's output."""
    marker = folder / MARKER
    try:
        with suppress(FileNotFoundError):  # another process is finishing it too
            if marker.is_dir() and marker.resolve() == folder.resolve() / MARKER:  # a link could lead anywhere
                for file in sorted(marker.iterdir()):
                    file.replace(folder / file.name)
                marker.rmdir()
    except OSError as error:
        raise InputError(
            f"The newest files are in {marker}, and cannot be moved into place: {error.strerror}. Close any program "
            "that has the older ones open, and try again."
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

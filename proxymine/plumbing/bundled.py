"""The tables that come with proxymine."""

from pathlib import Path


def bundled(*parts: str) -> Path:
    package = Path(__file__).resolve().parents[1]
    root = package if (package / "datasets").is_dir() else package.parent  # a wheel carries the data inside the package
    return root.joinpath("datasets", *parts)

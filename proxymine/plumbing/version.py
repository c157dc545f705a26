"""Which release this is. The build takes it from git."""

from importlib import metadata

VERSION = metadata.version("proxymine")

"""One stage's options, for a test that calls the stage by itself."""

from proxymine.record.settings import Settings


def options(stage, **given):
    return Settings(**given).options(stage)

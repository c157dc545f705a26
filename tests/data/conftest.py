import pytest

from proxymine.data.load import load_table
from proxymine.settings.declared import Settings


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_table(path, Settings(**options))

    return read

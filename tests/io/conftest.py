import pytest

from irtsim import read_items


@pytest.fixture
def write_file(tmp_path):
    """Return a function that writes text or bytes to a temporary file, and returns its path."""

    def write_content(content, name="items.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_content


@pytest.fixture
def read_content(write_file):
    """Return a function that calls `read_items` on a file with the given content."""

    def write_and_read(content, name="items.csv", **options):
        return read_items(write_file(content, name), **options)

    return write_and_read

import pytest

from tests.browser.lab import CHROMIUM, running_lab


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    if not CHROMIUM:
        pytest.skip("browser tests need Chromium on the PATH")
    with running_lab(tmp_path_factory.mktemp("lab"), "--disable-gpu") as lab:  # An emulated GPU is slower than none.
        yield lab


@pytest.fixture
def lab(server):
    server.errors, server.requests = [], []
    yield server
    assert server.errors == []
    assert [url for url in server.requests if not url.startswith((server.url, "blob:", "data:"))] == []

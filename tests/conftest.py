import gc
import os
from urllib.parse import urlsplit

import pytest
from hypothesis import settings

from harness.registration import web

pytest_plugins = ["pytester"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


def pytest_configure():
    gc.set_threshold(200_000)
    os.environ["OMP_NUM_THREADS"] = "1"  # before pytest-xdist starts the processes that share the cores


@pytest.fixture(scope="session", autouse=True)
def isolated():
    """No test sees the developer's git settings or tokens, and none reaches past the loopback address."""
    request = web.request

    def on_loopback(url, *arguments):
        assert urlsplit(url).hostname == "127.0.0.1", f"a test tried to reach {url}"
        return request(url, *arguments)

    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("GIT_", "GITHUB_", "GH_", "QEC_HARNESS_"))]:
            patch.delenv(name)
        patch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        patch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        patch.setenv("no_proxy", "127.0.0.1")
        patch.setattr(web, "request", on_loopback)
        yield

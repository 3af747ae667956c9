import os
import sys
from importlib.util import find_spec

import pytest
from hypothesis import HealthCheck, settings

from tests import cases
from tests.stand_ins.screen import virtual_screen

# Test workers and their child processes would otherwise fight over the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    if not cases.DATA.is_dir():
        pytest.skip("needs the public data in ../shared/data")
    return cases.DATA


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except Exception as error:
        if "polyagamma" in str(error) and not find_spec("polyagamma"):
            pytest.skip("needs polyagamma, which Windows is not given")
        raise


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"A skip is a failure in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def screen(tmp_path_factory):
    """pyglet keeps its first display for good, so one screen serves the whole session."""
    with (
        virtual_screen(tmp_path_factory.mktemp("screen")) as opened,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("DISPLAY", opened.display)
        yield opened


@pytest.fixture(autouse=True)
def _no_window_unless_asked(request, monkeypatch):
    if "screen" not in request.fixturenames:
        for name in ("DISPLAY", "WAYLAND_DISPLAY"):
            monkeypatch.delenv(name, raising=False)


@pytest.fixture(autouse=True)
def _no_vendor_visa(monkeypatch):
    monkeypatch.setenv("PYVISA_LIBRARY", "@py")


@pytest.fixture
def forgetting_modules(tmp_path, monkeypatch):
    """What a test imports from its own folder is gone for the next."""
    monkeypatch.setattr(sys, "path", [*sys.path])
    yield
    for file in tmp_path.glob("*.py"):
        sys.modules.pop(file.stem, None)

"""Settings for every test: which ones are left to `make test-all`, and what is printed at the end."""

import os
import signal
import tempfile
from pathlib import Path

import pytest

from long_forms import reason_to_leave_out


def pytest_configure(config):
    """A shell starts a background job with SIGINT ignored, and the programs under test would inherit that."""
    if not hasattr(config, "workerinput"):
        signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    if not (os.environ.get("THOROUGH") or os.environ.get("STRESS")):
        for item in items:
            if reason := reason_to_leave_out(item.nodeid):
                item.add_marker(pytest.mark.skip(reason=f"{reason}; `make test-all` runs it"))


@pytest.fixture
def figure(record_property):
    """Notes a measurement, to be printed at the end of the run."""
    return lambda text: record_property("figure", text)


def pytest_terminal_summary(terminalreporter):
    reports = terminalreporter.getreports("passed") + terminalreporter.getreports("failed")
    for report in sorted(reports, key=lambda report: report.nodeid):
        for _, text in report.user_properties:
            terminalreporter.write_line(f"{report.nodeid.split('::')[-1]}: {text}")


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter and not hasattr(config, "workerinput"):
        passed, failed, errors, skipped = (len(reporter.stats.get(key, []))
                                           for key in ("passed", "failed", "error", "skipped"))
        reporter.write_line(f"{passed} passed, {failed + errors} failed, {skipped} skipped")


@pytest.fixture
def sockets():
    """A private TMPDIR, with a path short enough for the runtime's socket."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)

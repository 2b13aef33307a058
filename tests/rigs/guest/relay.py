"""Runs the selected tests of one folder inside the guest, and reports them outside.

Outside, each test is swapped for a stand-in that waits for the real one's result. Inside, this
module is a pytest plugin that runs the chosen tests and writes a line of JSON for each.
"""

import json
import os
import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.rigs.guest._kernel import Kernel
from tests.rigs.guest._machine import INSIDE, OUT, Guest, GuestError

UNUSED_PLUGINS = ["cacheprovider", "doctest", "junitxml", "pastebin", "unittest"]


def relay_tests(config, items, folder):
    """Swap the folder's tests for stand-ins, and put them last so that they run unbroken."""
    chosen = [item for item in items if item.path.is_relative_to(folder)]
    relay = Relay(config, folder, chosen)
    config.add_cleanup(relay.close)
    items[:] = [item for item in items if not item.path.is_relative_to(folder)]
    items += [
        StandIn.from_parent(item.parent, name=item.name, test=item, relay=relay) for item in chosen
    ]


class StandIn(pytest.Item):
    def __init__(self, *, test, relay, **options):
        super().__init__(**options)
        self.test = test
        self.relay = relay
        self.extra_keyword_matches = test.extra_keyword_matches

    def iter_markers_with_node(self, name=None):
        # Marks such as skipif and xfail take effect inside, where the guest has its own deadline.
        if name == "timeout":
            yield self, pytest.mark.timeout(0).mark

    def runtest(self):
        if missing := Kernel().missing():
            pytest.skip(missing)
        result = self.relay.result(self.nodeid)
        for title, text in result["sections"]:
            self.add_report_section("guest", title, text)
        if result["outcome"] != "passed":
            end = {"failed": pytest.fail, "skipped": pytest.skip, "xfailed": pytest.xfail}
            end[result["outcome"]](result["message"])

    def repr_failure(self, excinfo, style=None):
        if excinfo.errisinstance((GuestError, pytest.fail.Exception)):
            return str(excinfo.value)
        return super().repr_failure(excinfo, style)

    def reportinfo(self):
        return self.test.reportinfo()


class Relay:
    """One boot for all the tests, and another for the rest if a test brings the guest down."""

    def __init__(self, config, folder, tests):
        self._config = config
        self._folder = folder
        self._waiting = {test.nodeid: test.path for test in tests}
        self._stack = ExitStack()
        self._guest = None
        self._cannot_start = None

    def _boot(self):
        # Leave bytecode with rewritten assertions behind: making it inside takes many seconds.
        writing = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
        subprocess.run([*self._command(), "--collect-only"], env=writing, capture_output=True)
        self._guest = self._stack.enter_context(Guest(self._command()))
        (self._guest.folder / "chosen").write_text(json.dumps(list(self._waiting)))
        self._lines = self._guest.follow("results")

    def _command(self):
        options = self._config.option
        return [
            *(sys.executable, "-m", "pytest", "--disable-plugin-autoload", "-q"),
            *("-p", "pytest_timeout", "-p", __name__),
            *(f"-pno:{plugin}" for plugin in UNUSED_PLUGINS),
            *(f"--rootdir={self._config.rootpath}", f"--confcutdir={self._folder}"),
            f"--tb={options.tbstyle}",
            *dict.fromkeys(self._waiting.values()),
        ]

    def result(self, nodeid):
        if self._cannot_start:
            raise GuestError(self._cannot_start)
        if self._guest is None:
            self._boot()
        del self._waiting[nodeid]
        self._guest.renew_deadline()
        started = False
        try:
            for result in map(json.loads, self._lines):
                started |= result["test"] == nodeid
                if result["test"] == nodeid and "outcome" in result:
                    if not self._waiting:
                        self._guest.wait()  # damage may show only at the end
                    return result
            status = self._guest.wait()
            raise GuestError(f"pytest ended early in the guest ({status}):\n{self._guest.output}")
        except GuestError:
            if not started:
                self._cannot_start = f"the guest could not run tests: see {nodeid}"
            self.close()
            raise

    def close(self):
        self._stack.close()
        self._guest = None


# The rest runs inside.

_reports = []


def _tell(**fields):
    with open(OUT / "results", "a") as file:
        file.write(json.dumps(fields) + "\n")


def pytest_collection_modifyitems(items):
    if INSIDE:
        found = {item.nodeid: item for item in items}
        items[:] = [found[nodeid] for nodeid in json.loads((OUT / "chosen").read_text())]


def pytest_runtest_logstart(nodeid):
    _reports.clear()
    _tell(test=nodeid)


def pytest_runtest_logreport(report):
    _reports.append(report)


def pytest_runtest_logfinish(nodeid):
    outcome, message = "passed", ""
    skipped = next((report for report in _reports if report.skipped), None)
    if failed := [report for report in _reports if report.failed]:
        crash = getattr(failed[0].longrepr, "reprcrash", None)
        headline = crash.message.splitlines()[:1] if crash else []  # for the closing summary
        outcome, message = "failed", "\n".join(headline + [each.longreprtext for each in failed])
    elif hasattr(skipped, "wasxfail"):
        outcome, message = "xfailed", skipped.wasxfail
    elif skipped:
        outcome, message = "skipped", skipped.longrepr[2].removeprefix("Skipped: ")
    sections = [(title.removeprefix("Captured "), text) for title, text in _reports[-1].sections]
    _tell(test=nodeid, outcome=outcome, message=message, sections=sections)

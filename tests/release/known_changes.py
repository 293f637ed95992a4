"""A pytest plugin for the release's tests: expects the failures that known_changes.ini lists."""

import configparser
from pathlib import Path

import pytest

FILE = Path(__file__).with_suffix(".ini")
REASONS = ("corrected", "reworded", "planned")

changes = {}  # (reason, failure) by test


def pytest_configure(config):
    parser = configparser.ConfigParser(interpolation=None)
    try:
        parser.read_string(FILE.read_text(encoding="utf-8-sig"), str(FILE))
    except configparser.Error as error:
        raise pytest.UsageError(str(error))
    for test in parser.sections():
        keys = dict(parser[test])
        failure = keys.pop("failure", "")
        kind, reason = keys.popitem() if len(keys) == 1 else (None, "")
        if not (failure and reason and kind in REASONS):
            raise pytest.UsageError(f"{FILE}: [{test}] needs the key failure, and exactly one of "
                                    f"{', '.join(REASONS)}")
        changes[test] = f"{kind}: {reason}", failure


def names(item):
    return [item.nodeid, item.nodeid.partition("[")[0]]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Only in the pass that collects every test, since xdist's workers cannot report it well."""
    missing = changes.keys() - {name for item in items for name in names(item)}
    if missing and config.option.collectonly:
        raise pytest.UsageError(f"{FILE}: the release has no test {', '.join(sorted(missing))}")


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    listed = [changes[name] for name in names(item) if name in changes]
    if not listed or call.when != "call":
        return
    reason, failure = listed[0]
    if report.passed:
        report.outcome = "failed"
        report.longrepr = f"stale exception: this test passes, so remove it from {FILE}"
    elif report.failed and failure in call.excinfo.exconly():
        report.outcome = "skipped"
        report.wasxfail = reason
    elif report.failed:
        report.sections.append((FILE.name, f"expected a failure that contains: {failure}"))

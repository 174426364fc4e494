"""Options and fixtures for the whole suite."""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "repeatable",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("repeatable")


def pytest_addoption(parser):
    group = parser.getgroup("daemonguard")
    group.addoption("--no-skips", action="store_true", help="count a skipped test as a failure")
    group.addoption(
        "--differential-cases",
        type=int,
        metavar="N",
        help="how many generated cases each comparison with a real control plane runs",
    )
    group.addoption(
        "--differential-seed", type=int, default=1, metavar="N", help="the seed of those cases"
    )


def pytest_configure(config):
    if config.getoption("--no-skips"):
        config.pluginmanager.register(SkipsFail())


class SkipsFail:
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self):
        return self._failed_if_skipped((yield))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_make_collect_report(self):
        return self._failed_if_skipped((yield))

    @staticmethod
    def _failed_if_skipped(report):
        if report.skipped and not hasattr(report, "wasxfail"):
            _file, _line, reason = report.longrepr
            report.outcome = "failed"
            report.longrepr = f"{reason} (a failure under --no-skips)"
        return report


@pytest.fixture(scope="session", autouse=True)
def _no_real_cluster(tmp_path_factory):
    """No test, and no program that a test starts, finds the developer's own cluster."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KUBECONFIG", str(tmp_path_factory.getbasetemp() / "no-such-kubeconfig"))
        for name in ("KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT", "KUBERNETES_MASTER"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(scope="session")
def corpus():
    """A folder of public DaemonSets and Node dumps, which this repository does not carry."""
    folder = os.environ.get("DAEMONGUARD_CORPUS")
    if not folder or not Path(folder).is_dir():
        pytest.skip("DAEMONGUARD_CORPUS does not name a folder")
    return Path(folder)

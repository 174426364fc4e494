"""Finds the real programs that the tests run, and installs missing ones from conda-forge.

KUBEBUILDER_ASSETS              a folder that is searched first
DAEMONGUARD_KUBERNETES_VERSION  the version to install, such as 1.30 (default 1.34). Once it
                                is set, Kubernetes programs of another version are passed over
"""

import fcntl
import functools
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

DEFAULT_VERSION = "1.34"
VERSION_VARIABLE = "DAEMONGUARD_KUBERNETES_VERSION"
KUBERNETES = ("kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl")
PACKAGES = {"helm": "kubernetes-helm"}  # where the names differ


class MissingProgramError(Exception):
    """A program is neither installed nor installable. The message says how to get it."""


def require(name):
    """The path of a program. Without it the calling test is skipped."""
    try:
        return find(name)
    except MissingProgramError as error:
        pytest.skip(str(error))


@functools.cache
def find(name):
    for folder in _folders(name):
        path = shutil.which(name, path=folder)
        if path and _has_wanted_version(name, path):
            return Path(path)
    return _install(name)


def cache_folder():
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "daemonguard-tests"


def _folders(name):
    if assets := os.environ.get("KUBEBUILDER_ASSETS"):
        yield assets
    if name in KUBERNETES and name != "kube-apiserver":
        # These must suit the API server, which a kubectl on PATH often does not.
        yield find("kube-apiserver").parent
    yield os.environ.get("PATH", os.defpath)


def _has_wanted_version(name, path):
    wanted = os.environ.get(VERSION_VARIABLE)
    if not wanted or name not in KUBERNETES:
        return True
    arguments = ["version", "--client"] if name == "kubectl" else ["--version"]
    output = subprocess.run([path, *arguments], capture_output=True, text=True, timeout=60).stdout
    return re.search(rf"\bv{re.escape(wanted)}\b", output) is not None


def _install(name):
    if name in KUBERNETES:
        version = os.environ.get(VERSION_VARIABLE) or DEFAULT_VERSION
        label = f"kubernetes-{version}"
        packages = [f"kubernetes-server={version}", f"kubernetes-client={version}"]
    else:
        label = PACKAGES.get(name, name)
        packages = [label]

    cache = cache_folder()
    prefix = cache / label
    finished = prefix / ".installed"
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / f"{label}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not finished.exists():
            _create_environment(name, prefix, packages)
            finished.touch()
    return prefix / "bin" / name


def _create_environment(name, prefix, packages):
    advice = (
        f"put {name} on PATH or in $KUBEBUILDER_ASSETS, or install micromamba, "
        f"with which the tests fetch {' and '.join(packages)} from conda-forge"
    )
    installer = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if installer is None:
        raise MissingProgramError(f"{name} is missing: {advice}")

    print(f"installing {' '.join(packages)} into {prefix}", file=sys.stderr)
    shutil.rmtree(prefix, ignore_errors=True)  # what an interrupted install left
    options = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
    result = subprocess.run(
        [installer, "create", *options, "--prefix", prefix, *packages],
        capture_output=True,
        text=True,
    )
    if result.returncode != 0:
        raise MissingProgramError(
            f"{installer} could not install {name}: put it on PATH or in $KUBEBUILDER_ASSETS\n"
            + result.stderr[-1000:]
        )

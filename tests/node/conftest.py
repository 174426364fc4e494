"""One emulated node for the whole run. The first run also makes the cached file systems."""

import os
import shutil

import pytest

from tests.node import images
from tests.node.cluster import Cluster

PROGRAMS = ("buildah", "debootstrap", "qemu-system-x86_64", "ssh", "mke2fs", "git", "micromamba")


@pytest.fixture(scope="session")
def released_source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    images.export_released_source(folder)
    return folder


@pytest.fixture(scope="session")
def cluster(released_source, tmp_path_factory):
    if missing := [name for name in PROGRAMS if not shutil.which(name)]:
        pytest.exit(f"missing: {', '.join(missing)}. CONTRIBUTING.md names the packages", 1)
    if os.geteuid() != 0:
        pytest.exit("debootstrap and buildah need root", 1)
    archive = images.build_all(released_source, tmp_path_factory.mktemp("images"))
    with Cluster(tmp_path_factory.mktemp("guest"), archive) as cluster:
        yield cluster

"""Real control planes. A module that needs more than the API server overrides the options:

@pytest.fixture(scope="module")
def control_plane_options():
    return {"controller_manager": True}
"""

import pytest

from tests.support import programs
from tests.support.control_plane import ControlPlane


@pytest.fixture(scope="module")
def control_plane_options():
    return {}


@pytest.fixture(scope="module")
def control_plane(control_plane_options):
    """A fresh control plane that the tests of one module share."""
    for name in ("etcd", *programs.KUBERNETES):
        programs.require(name)
    with ControlPlane(**control_plane_options) as plane:
        yield plane

import pytest

from tests.support.installation import Replica, is_answered


@pytest.fixture(scope="class")
def replica(plane, tmp_path_factory):
    """Serves the module's install until the class ends, so later tests find the webhook dead."""
    with Replica(plane, tmp_path_factory.mktemp("replica")) as replica:
        replica.wait_until(lambda: is_answered(plane), "the API server's call")
        yield replica

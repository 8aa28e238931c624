import pytest

from tests.cluster.harness import Cluster


@pytest.fixture
def cluster(tmp_path):
    folder = tmp_path / "a project"  # with a space, which every path in a job must survive
    folder.mkdir()
    return Cluster(folder)

import pytest

from tests.conftest import unavailable
from tests.tiny import tiny_t5
from vlmt.cluster import find_redis_server, redis_server
from vlmt_common.errors import VlmtError


@pytest.fixture(scope="session")
def redis_installed():
    try:
        find_redis_server()
    except VlmtError as error:
        unavailable(str(error))


@pytest.fixture(scope="session")
def backbone(tmp_path_factory):
    return tiny_t5(tmp_path_factory.mktemp("tiny-t5"))


@pytest.fixture
def broker_url(redis_installed, tmp_path):
    with redis_server(tmp_path / "redis") as url:
        yield url

import pytest

from tests.tasks.scenes import Steps


@pytest.fixture
def steps():
    return Steps()

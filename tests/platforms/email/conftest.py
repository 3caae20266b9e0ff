import pytest

from tests.platforms.email.servers import running_dovecot


@pytest.fixture(scope="session")
def dovecot():
    with running_dovecot() as server:
        yield server

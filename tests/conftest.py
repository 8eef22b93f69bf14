import os

import pytest

from resume_conform.conformance.errors import SetupError
from resume_conform.conformance.runner.postgres import find_binaries

pytest.register_assert_rewrite("support")


@pytest.fixture(scope="session")
def postgres():
    """The folder of PostgreSQL's server programs. A run starts its own cluster from them."""
    try:
        return find_binaries()
    except SetupError as error:
        if os.environ.get("CI"):
            pytest.fail(str(error))
        pytest.skip(str(error))

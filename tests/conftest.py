import os
import random
from importlib.util import find_spec

# Before anything imports DataHub or a cloud SDK: tests reach only loopback and the model hub.
os.environ.update(
    DATAHUB_TELEMETRY_ENABLED="false",
    DATAHUB_SKIP_CONFIG="true",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_DEFAULT_REGION="us-east-1",
    HF_HUB_DISABLE_TELEMETRY="1",
)
for name in ("DATAHUB_JOINS_SECRET", "DATAHUB_JOINS_MODELS", "DATAHUB_GMS_URL", "DATAHUB_GMS_TOKEN"):
    os.environ.pop(name, None)

import pytest  # noqa: E402

from datahub_joins.errors import MissingExtra  # noqa: E402


@pytest.fixture(autouse=True, scope="session")
def no_version_check():
    from datahub.ingestion.run.pipeline import Pipeline

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Pipeline, "_warn_old_cli_version", lambda self: None)
        yield


@pytest.fixture
def draw():
    return random.Random(7)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    """`make test-lowest` installs no torch, so it skips the tests whose fixtures start the encoder."""
    try:
        return (yield)
    except (MissingExtra, ModuleNotFoundError) as error:
        if find_spec("torch") is None and ("'torch'" in str(error) or "'encoder'" in str(error)):
            pytest.skip("The encoder needs torch.")
        raise

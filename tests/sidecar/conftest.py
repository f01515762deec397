import pytest

from tests.encoder.tiny import tiny_backbone


@pytest.fixture(scope="session")
def backbone(tmp_path_factory):
    return tiny_backbone(tmp_path_factory.mktemp("backbone"))


@pytest.fixture(scope="session")
def reference(backbone):
    """The same model in this process."""
    from datahub_joins.encoder.model import load_encoder
    from datahub_joins.encoder.weights import Weights

    return load_encoder(Weights(backbone))

import pytest

from datahub_joins.encoder.sidecar.client import connect
from datahub_joins.matching.row_matcher import RowMatcher
from datahub_joins.models.loading import Models
from tests.encoder.tiny import tiny_backbone


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    return tiny_backbone(tmp_path_factory.mktemp("fuzzy-backbone"))


@pytest.fixture(scope="session")
def tiny_encoder(tiny_folder):
    """It knows spelling and no meaning, which is enough to propose keys."""
    with connect(backbone=tiny_folder) as encoder:
        yield encoder


@pytest.fixture(scope="session")
def shipped_encoder():
    with connect() as encoder:
        yield encoder


@pytest.fixture(params=["letters", "encoder"])
def matcher(request):
    return RowMatcher(
        Models.load(), request.getfixturevalue("shipped_encoder") if request.param == "encoder" else None
    )

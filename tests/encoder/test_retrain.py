"""`retrain encoder`, through the command."""

import json
from contextlib import closing

import pytest
from click.testing import CliRunner

from datahub_joins.catalog.recipe.urns import default_urn
from datahub_joins.cli import main
from datahub_joins.encoder.training.descriptions import LocalDescriber, describe_missing
from datahub_joins.encoder.training.key_corpus import read_samples
from datahub_joins.encoder.weights import ADAPTER_FILE, choose_weights
from datahub_joins.lake import find_tables
from datahub_joins.models.loading import Models
from datahub_joins.pipeline.profiling import profile_lake
from datahub_joins.store import Store
from datahub_joins.store.model_shelf import ModelShelf
from datahub_joins.workspace import Workspace
from tests.catalog.gms import TOKEN, Gms
from tests.encoder.adapters import adapted
from tests.encoder.lakes import invented_columns, write_lake
from tests.encoder.tiny import VOCABULARY, tiny_backbone, write_tokenizer
from tests.sidecar.servers import scripted

IDLE = ("--epochs", "1", "--keys-per-epoch", "1", "--learning-rate", "1e-12")


def profiled(folder, tables):
    with Store(folder / "store") as store:
        profile_lake(Workspace(store), find_tables(write_lake(folder / "lake", tables)))
    return folder / "store"


@pytest.fixture
def store_dir(tmp_path, backbone):
    """The encoder in use is the tiny backbone under an adapter of noise, which training can improve on."""
    folder = profiled(tmp_path, 10)
    ModelShelf(str(folder / "models")).install(ADAPTER_FILE, adapted(backbone)[1])
    return folder


def retrain(store_dir, *options):
    return CliRunner().invoke(
        main, ["retrain", "encoder", "--device", "cpu", "--store", str(store_dir), *options]
    )


def in_use(store_dir):
    return choose_weights(str(store_dir / "models")).version


def test_better_weights_are_installed_and_can_be_rolled_back(store_dir):
    before = in_use(store_dir)
    result = retrain(store_dir, "--epochs", "2", "--keys-per-epoch", "240", "--learning-rate", "0.005")
    assert "Trained on 8 tables, and scored on 2 others." in result.stdout
    assert f"Installed {in_use(store_dir)}" in result.stdout
    assert in_use(store_dir) != before
    assert not list(store_dir.glob("*checkpoint*"))
    shelf, shipped = ModelShelf(str(store_dir / "models")), Models.load()
    assert "matcher is recalibrated" in result.stdout
    assert shipped.for_encoder(in_use(store_dir), shelf).meaning != shipped.meaning
    for version in (before, choose_weights().version):
        assert retrain(store_dir, "--rollback").exit_code == 0
        assert in_use(store_dir) == version
        assert shipped.for_encoder(version, shelf) == shipped
    assert retrain(store_dir, "--rollback").exit_code == 1


def test_weights_that_are_no_better_are_not_installed(store_dir):
    before = in_use(store_dir)
    result = retrain(store_dir, *IDLE)
    assert (result.exit_code, in_use(store_dir)) == (0, before)
    assert "the old ones stay" in result.stdout


def test_another_backbone_must_beat_the_encoder_in_use_and_not_only_itself(store_dir, tmp_path):
    def before(*options):
        return [
            line.split(" before")[0] for line in retrain(store_dir, *IDLE, *options).stdout.splitlines()[1:3]
        ]

    other = tiny_backbone(tmp_path / "other", seed=1)
    assert before() == before("--backbone", other) != []


def test_descriptions_come_from_the_catalog_when_asked(store_dir, monkeypatch):
    with closing(Gms()) as gms, Store(store_dir) as store:
        monkeypatch.setenv("DATAHUB_GMS_URL", gms.url)
        monkeypatch.setenv("DATAHUB_GMS_TOKEN", TOKEN)
        edits = {"editableSchemaFieldInfo": [{"fieldPath": "town", "description": "Where it stands."}]}
        gms.put(default_urn(store.profile("t3").table), "editableSchemaMetadata", edits)
        assert retrain(store_dir, *IDLE, "--catalog").stderr.startswith("1 of 40 columns have a description")


def test_too_small_a_lake_is_refused(tmp_path):
    result = retrain(profiled(tmp_path, 2))
    assert result.exit_code == 1
    assert "at least 5 tables" in result.stderr


@pytest.mark.parametrize("options", [["--send-values"], ["--describe-endpoint", "http://localhost"]])
def test_options_that_need_another_are_wrong_usage(tmp_path, options):
    assert retrain(tmp_path, *options).exit_code == 2


@pytest.mark.parametrize("send_values", [False, True])
def test_an_endpoint_gets_values_only_when_asked_and_no_question_twice(store_dir, send_values):
    asked = []

    def chat(path, body):
        asked.append(body)
        assert (path, body["model"]) == ("/v1/chat/completions", "writer")
        return 200, {"choices": [{"message": {"content": f"Column number {len(asked)}."}}]}

    with scripted(chat) as url:
        options = [
            "--describe-with",
            "writer",
            "--describe-endpoint",
            f"{url}/v1",
            *["--send-values"] * send_values,
        ]
        results = [retrain(store_dir, *IDLE, *options) for _ in range(2)]
    assert all("40 of 40 columns have a description" in result.stderr for result in results)
    assert len(asked) == 40
    towns = [town for seed in range(10) for town in invented_columns(seed)["town"]]
    assert any(town in json.dumps(asked) for town in towns) is send_values


@pytest.mark.parametrize(
    ("status", "message"), [(500, "answered 500"), (200, "did not answer with a chat completion")]
)
def test_an_endpoint_that_fails_is_reported_without_its_reply(store_dir, status, message):
    with scripted(lambda path, body: (status, {"error": "planted"})) as url:
        result = retrain(store_dir, "--describe-with", "writer", "--describe-endpoint", url)
    assert result.exit_code == 1
    assert message in result.stderr
    assert "planted" not in result.output


@pytest.mark.parametrize("family", ["t5", "gpt2"])
def test_a_local_model_describes_only_the_columns_that_have_no_description(tmp_path, family):
    import transformers

    folder = tmp_path / "writer"
    sizes = {
        "hidden_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "num_decoder_layers": 1,
        "vocab_size": len(VOCABULARY),
    }
    tokens = {"decoder_start_token_id": 10, "bos_token_id": 2, "eos_token_id": 3, "pad_token_id": 0}
    kind = transformers.AutoModelForSeq2SeqLM if family == "t5" else transformers.AutoModelForCausalLM
    transformers.set_seed(0)
    kind.from_config(transformers.AutoConfig.for_model(family, **sizes, **tokens)).save_pretrained(folder)
    write_tokenizer(folder)
    transformers.PreTrainedTokenizerFast(
        tokenizer_file=str(folder / "tokenizer.json"),
        eos_token="[SEP]",
        chat_template="user: {{ messages[0].content }} answer:" if family == "gpt2" else None,
    ).save_pretrained(folder)
    with Store(profiled(tmp_path, 1)) as store:
        tables = read_samples(store, store.profiles(), {("t0", "town"): "From the catalog."})
        (table,) = describe_missing(store, tables, LocalDescriber(str(folder), "cpu"))
    written = {column.name: column.description for column in table.columns}
    assert written.pop("town") == "From the catalog."
    assert len(written) == 3
    assert all(text and "describe" not in text.lower() for text in written.values())

"""The recipe's settings. docs/recipe.md is generated from these classes."""

import os
import re
from itertools import permutations
from typing import Any

from datahub.configuration.common import ConfigModel
from datahub.configuration.source_common import DatasetSourceConfigMixin, EnvConfigMixin
from datahub.ingestion.source.aws.aws_common import AwsConnectionConfig
from datahub.ingestion.source.data_lake_common.path_spec import PathSpec
from pydantic import ByteSize, ConfigDict, Field, SecretStr, field_validator, model_validator

from datahub_joins.budget import TABLE_BYTES, Budget
from datahub_joins.catalog.recipe.allow_deny import ALL, Pattern, allows
from datahub_joins.catalog.recipe.database_config import DatabaseConfig
from datahub_joins.catalog.state.catalog_records import Display, Lineage
from datahub_joins.catalog.state.sealing import SECRET_VARIABLE
from datahub_joins.databases.urls import is_database_url
from datahub_joins.errors import JoinsError
from datahub_joins.lake.formats.encodings import Encodings, encoding_rules
from datahub_joins.records.joins import MIN_CONFIDENCE
from datahub_joins.records.tables import Table
from datahub_joins.sql.dialects import DUCKDB, check_dialect
from datahub_joins.storage.access import STATEMENT_SECONDS, Access, Login, is_under

_FILE_NAMING = {"platform_instance", "env", "convert_urns_to_lowercase", "urn_mapping"}


class HmacKey(ConfigModel):
    hmac_access_id: str = Field(description="The key's access ID.")
    hmac_access_secret: SecretStr = Field(description="The key's secret.")


class AzureConfig(ConfigModel):
    """DataHub's own class cannot be imported without Azure's SDK, which we do not use."""

    account_name: str = Field(description="The storage account.")
    container_name: str | None = Field(None, description="Accepted as in the `abs` source; the URIs decide.")
    account_key: SecretStr | None = Field(None, description="The account's access key.")
    sas_token: SecretStr | None = Field(None, description="A shared access signature.")
    client_id: str | None = Field(None, description="A service principal's application ID.")
    client_secret: SecretStr | None = Field(None, description="The service principal's secret.")
    tenant_id: str | None = Field(None, description="The service principal's directory ID.")
    connection_string: SecretStr | None = Field(None, description="In place of the other credentials.")

    def options(self) -> dict[str, Any]:
        if not self.connection_string:
            return dict(self) | {"container_name": None}
        pairs = (pair.partition("=") for pair in self.connection_string.get_secret_value().split(";"))
        parts = {name: value for name, _, value in pairs}
        return {
            "account_name": self.account_name,
            "account_key": parts.get("AccountKey"),
            "sas_token": parts.get("SharedAccessSignature"),
            "endpoint_url": parts.get("BlobEndpoint"),
        }


class UrnMapping(EnvConfigMixin):
    pattern: str = Field(
        description="A regular expression for a table's whole dataset name, such as `lake/(\\w+)/(\\w+)` for "
        "`s3://lake/sales/orders`."
    )
    platform: str = Field(
        description="The platform on which people browse the table: `glue`, `athena`, `trino`, …."
    )
    name: str = Field(
        description="The dataset's name there, with the pattern's groups: `\\1.\\2`. SQL uses it too."
    )
    platform_instance: str | None = Field(None, description="The platform instance of those datasets.")
    lowercase: bool = Field(False, description="Whether to put the name in lower case.")

    @model_validator(mode="after")
    def _template_fits(self) -> "UrnMapping":
        try:
            re.compile(self.pattern).sub(self.name, "")
        except (re.error, IndexError) as error:
            raise ValueError(f"pattern {self.pattern!r} with name {self.name!r}: {error}") from None
        return self


class LakeJoinsConfig(DatasetSourceConfigMixin):
    model_config = ConfigDict(hide_input_in_errors=True)  # DataHub's debug mode would quote passwords.

    path_specs: list[PathSpec] = Field(
        [],
        description="The tables, as in DataHub's `s3`, `gcs` and `abs` sources, with the same URNs. "
        "Every file that a spec allows is read: `sample_files` and `traversal_method` have no effect.",
    )
    lake: str | None = Field(
        None,
        description="In place of `path_specs`: a folder, a URI or `iceberg://CATALOG`, whose tables are "
        "found as the commands find them. Delta and Iceberg tables get the URNs of the `delta-lake` and "
        "`iceberg` sources.",
    )
    databases: list[DatabaseConfig] = Field(
        [], description="[Databases](databases.md#in-a-recipe), beside the files or in place of them."
    )
    table_pattern: Pattern = Field(
        ALL,
        description="Regular expressions for table names, such as `sales/orders`. A database's table also goes by "
        "its dataset name, here and in `column_pattern`.",
    )
    column_pattern: Pattern = Field(
        ALL,
        description="Regular expressions for `table.column`. An excluded column is never read.",
    )
    encoding: str | dict[str, str] | None = Field(
        None,
        description="The [encoding](text-files.md#encodings) of text that is not UTF-8: `cp1250`, or by table "
        'name, `{"pl/*": cp1250}`. Default: a guess.',
    )
    convert_urns_to_lowercase: bool = Field(False, description="As in the source that catalogs the tables.")
    urn_mapping: list[UrnMapping] = Field(
        [], description="Puts files' suggestions on other datasets. The first rule that fits a table decides."
    )
    create_missing_tables: bool = Field(
        False, description="Give a page to each table that the catalog does not know, instead of skipping it."
    )

    aws_config: AwsConnectionConfig | None = Field(None, description="Access to S3, as in the `s3` source.")
    verify_ssl: bool | str = Field(
        True,
        description="Whether to verify S3's certificate, or a CA bundle's path. `true` obeys `AWS_CA_BUNDLE`.",
    )
    requester_pays: bool = Field(
        False, description="Agree to pay for the requests and the traffic to S3's Requester Pays buckets."
    )
    credential: HmacKey | None = Field(
        None, description="Access to GCS, as in the `gcs` source. Left out: application default credentials."
    )
    azure_config: AzureConfig | None = Field(None, description="Access to Azure, as in the `abs` source.")
    catalog: dict[str, dict[str, Any]] = Field(
        {}, repr=False, description="Iceberg catalogs by name, as in the `iceberg` source."
    )

    store: str = Field(
        ".datahub-joins", description="The local folder that caches profiles, samples and joins."
    )
    models: str | None = Field(
        default_factory=lambda: os.environ.get("DATAHUB_JOINS_MODELS"),
        description="Folder or URI of retrained models. Default: `DATAHUB_JOINS_MODELS`, else in the store.",
    )
    crosswalks: str | None = Field(
        None,
        description="Folder or URI for fuzzy joins' crosswalks, which hold values. Default: in the store.",
    )
    secret: SecretStr | None = Field(
        default_factory=lambda: (
            SecretStr(os.environ[SECRET_VARIABLE]) if SECRET_VARIABLE in os.environ else None
        ),
        description=f"Encrypts the sketches and vectors; needed with a server. Default: `{SECRET_VARIABLE}`.",
    )

    max_table_bytes: ByteSize = Field(
        ByteSize(TABLE_BYTES),
        gt=0,
        description="A larger table is sampled, and its joins are estimates. Such as `5GB`.",
    )
    max_run_bytes: ByteSize | None = Field(
        None, gt=0, description="What one run may read. The stalest tables go first, and the others wait."
    )
    statement_timeout: float = Field(
        STATEMENT_SECONDS, gt=0, description="The seconds that one query may run in a database."
    )
    dask_scheduler: str | None = Field(
        None, description="A Dask scheduler's address, to profile, rank and measure there."
    )

    discover: bool = Field(
        True, description="Turned off, the recipe writes records, and `backfill` finds the joins."
    )
    read_usage: bool = Field(
        True, description="Read the [joins that the catalog knows](known-joins.md), and its lineage."
    )
    min_confidence: float = Field(
        MIN_CONFIDENCE, ge=0, le=1, description="The lowest probability of a published join."
    )
    lineage: Lineage = Field(
        "join",
        description="`join`: both tables are upstream of the join's page. `direct`: parent to child through "
        "a job, which impact analysis takes for a dependency. `off`: no edges.",
    )
    max_drawn_joins: int = Field(
        3,
        ge=0,
        description="How many of a child table's joins get lineage edges. With 0, no join gets a page either.",
    )
    label_columns: bool = Field(
        False, description="Add 'Joins to' to the Columns tab. DataHub then shows it on every table."
    )
    sql_dialect: str = Field(
        DUCKDB,
        description="The sqlglot dialect of the SQL in the catalog. "
        "A join inside one database has that database's.",
    )
    allow_mass_retraction: bool = Field(
        False,
        description="Go on when the listing is empty, or most of the published joins would be retracted.",
    )
    stateful_ingestion: dict[str, Any] | None = Field(
        None,
        repr=False,
        description="Not needed, and ignored: the records in the catalog are this source's state, and it "
        "always retracts the joins that no longer hold.",
    )

    _check_dialect = field_validator("sql_dialect")(check_dialect)

    @field_validator("lineage", mode="before")
    @classmethod
    def _off_is_not_false(cls, value: object) -> object:
        return "off" if value is False else value  # YAML reads a bare `off` as false.

    @field_validator("encoding")
    @classmethod
    def _encodings_are_known(cls, encodings: Encodings) -> Encodings:
        try:
            encoding_rules(encodings)
        except JoinsError as error:
            raise ValueError(str(error)) from None
        return encodings

    @model_validator(mode="after")
    def _has_tables(self) -> "LakeJoinsConfig":
        if (self.path_specs and self.lake) or not (self.path_specs or self.lake or self.databases):
            raise ValueError("give either path_specs or lake, and databases beside them or alone")
        if self.lake and is_database_url(self.lake):
            raise ValueError(
                "lake takes files; give a database's URL as sqlalchemy_uri in an entry of databases"
            )
        if not (self.path_specs or self.lake) and (for_files := sorted(self.model_fields_set & _FILE_NAMING)):
            raise ValueError(
                f"{for_files[0]} names only files here; each entry of databases has its own URN settings"
            )
        return self

    @model_validator(mode="after")
    def _databases_are_apart(self) -> "LakeJoinsConfig":
        for one, other in permutations(self.databases, 2):
            if is_under(one.address, other.address):
                raise ValueError(f"two entries of databases hold {one.address}")
            if is_under(one.root_label, other.root_label):
                raise ValueError(f"two entries of databases are called {other.root_label}; give one a label")
        return self

    def database_of(self, table: Table) -> DatabaseConfig | None:
        return next(
            (each for each in self.databases if table.database and is_under(table.uri, each.address)), None
        )

    def names_of(self, table: Table) -> tuple[str, ...]:
        """What `table_pattern` and `column_pattern` may call a table."""
        if table.database and (database := self.database_of(table)):
            return table.name, database.full_name(*table.database.name[-2:])
        return (table.name,)

    def allows_table(self, table: Table) -> bool:
        return allows(self.table_pattern, self.names_of(table))

    @property
    def display(self) -> Display:
        return Display(self.lineage, self.max_drawn_joins, self.label_columns)

    def budget(self) -> Budget:
        return Budget(int(self.max_table_bytes), self.max_run_bytes and int(self.max_run_bytes))

    def access(self) -> Access:
        options: dict[str, dict[str, Any]] = {
            "s3": {"verify": self.verify_ssl, "requester_pays": self.requester_pays},
            "iceberg": self.catalog,
        }
        if aws := self.aws_config:
            options["s3"] |= {
                "session": aws.get_session,
                "endpoint_url": aws.aws_endpoint_url,
                "region": aws.aws_region,
                "proxy": (aws.aws_proxy or {}).get("https") or (aws.aws_proxy or {}).get("http"),
                "retries": aws.aws_retry_num,
            }
        if key := self.credential:
            options["gs"] = {"key": key.hmac_access_id, "secret": key.hmac_access_secret}
        if self.azure_config:
            options["az"] = self.azure_config.options()
        return Access(
            {protocol: _plain(values) for protocol, values in options.items()},
            [self.login(database) for database in self.databases],
            Login(timeout=self.statement_timeout),
        )

    def login(self, database: DatabaseConfig) -> Login:
        return Login(database.url, database.options, database.include_views, self.statement_timeout)


def _plain(options: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value.get_secret_value() if isinstance(value, SecretStr) else value
        for name, value in options.items()
        if value is not None
    }


class EmbeddingsConfig(ConfigModel):
    endpoint: str | list[str] = Field(
        [],
        description="A sidecar's URL, or a list of them. Left out: the encoder runs on this machine.",
    )
    token: SecretStr | None = Field(
        None, description="The sidecar's token. Default: `DATAHUB_JOINS_SIDECAR_TOKEN`."
    )
    backbone: str | None = Field(
        None, description="Without an endpoint: the encoder's backbone, on the model hub or in a folder."
    )
    timeout: float = Field(120, gt=0, description="Seconds to wait for one request.")
    retries: int = Field(4, ge=0, description="How often a failed request is sent again.")


class EmbeddedCatalogConfig(ConfigModel):
    folder: str = Field(
        description="Where to write `catalog.db` and `metadata.json`. Each run replaces both."
    )

# A folder goes in, and its joins come out in an embedded catalog. No server is needed.
#   LAKE=./lake RUN=./out datahub-joins ingest recipes/local.yml
source:
  type: lake-joins
  config:
    lake: ${LAKE}
    store: ${RUN}/store
    create_missing_tables: true

transformers:
  - type: polyjoin-embeddings # No endpoint: the encoder runs on this machine.
    config: {}

sink:
  type: datahub_joins.catalog.embedded.EmbeddedCatalog
  config:
    folder: ${RUN}

# The ingestion image's recipe. compose.yml sets these variables; mount another file here to change the rest.
pipeline_name: lake-joins

source:
  type: lake-joins
  config:
    lake: ${LAKE}
    models: ${DATAHUB_JOINS_MODELS}
    create_missing_tables: true # A quickstart has no other source to give the tables their pages.

transformers:
  - type: polyjoin-embeddings
    config:
      endpoint: ${DATAHUB_JOINS_SIDECAR_URL}

sink:
  type: datahub-rest
  config:
    server: ${DATAHUB_GMS_URL}
    token: ${DATAHUB_GMS_TOKEN:-}

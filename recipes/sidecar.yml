# Exact and fuzzy joins, with the encoder in a sidecar (`datahub-joins serve`).
# Set DATAHUB_JOINS_SECRET first, and DATAHUB_JOINS_SIDECAR_TOKEN if the sidecar has a token.
pipeline_name: lake-joins

source:
  type: lake-joins
  config:
    path_specs:
      - include: "s3://lake/{table}/*.parquet"
    aws_config:
      aws_region: us-east-1
    models: s3://lake-joins/models # Give the sidecar and `retrain` the same location.
    crosswalks: s3://lake-joins/crosswalks # These hold key values: guard them as you do the lake.

transformers:
  - type: polyjoin-embeddings
    config:
      endpoint: ${DATAHUB_JOINS_SIDECAR_URL:-http://localhost:8731}

sink:
  type: datahub-rest
  config:
    server: ${DATAHUB_GMS_URL}
    token: ${DATAHUB_GMS_TOKEN}

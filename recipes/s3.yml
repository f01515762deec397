# Exact joins of an S3 lake whose tables are in DataHub already. Set DATAHUB_JOINS_SECRET first.
pipeline_name: lake-joins # Names the publisher of these joins. Keep it.

source:
  type: lake-joins
  config:
    path_specs:
      - include: "s3://lake/{table}/*.parquet"
    aws_config:
      aws_region: us-east-1
    column_pattern:
      deny: ['.*\.(password|ssn)$']

sink:
  type: datahub-rest
  config:
    server: ${DATAHUB_GMS_URL}
    token: ${DATAHUB_GMS_TOKEN}

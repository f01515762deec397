# The same path_specs, platform_instance and env as tables.yml, and so the same URNs.
# Set DATAHUB_JOINS_SECRET, then check with: datahub-joins doctor recipes/beside-s3/joins.yml
pipeline_name: lake-joins

source:
  type: lake-joins
  config:
    path_specs:
      - include: "s3://lake/sales/{table}/{partition_key[0]}={partition[0]}/*.parquet"
      - include: "s3://lake/reference/*.csv"
    platform_instance: main
    env: PROD
    aws_config:
      aws_region: us-east-1

sink:
  type: datahub-rest
  config:
    server: ${DATAHUB_GMS_URL}
    token: ${DATAHUB_GMS_TOKEN}

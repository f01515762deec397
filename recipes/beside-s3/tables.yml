# DataHub's own s3 source, which owns the tables. Run it before joins.yml.
pipeline_name: lake-tables

source:
  type: s3
  config:
    path_specs:
      - include: "s3://lake/sales/{table}/{partition_key[0]}={partition[0]}/*.parquet"
      - include: "s3://lake/reference/*.csv"
    platform_instance: main
    env: PROD
    aws_config:
      aws_region: us-east-1
    add_partition_columns_to_schema: true # So that a join on a partition column gets its column edge.

sink:
  type: datahub-rest
  config:
    server: ${DATAHUB_GMS_URL}
    token: ${DATAHUB_GMS_TOKEN}

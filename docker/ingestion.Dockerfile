# Recipes and commands, for every store and format, without torch. From the repository's root:
#   docker build -f docker/ingestion.Dockerfile -t datahub-joins .
FROM python:3.11-slim-bookworm

# Only `retrain` needs OpenMP.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 joins \
    && install -d -o joins /home/joins/state /models

COPY pyproject.toml README.md LICENSE /src/
COPY datahub_joins /src/datahub_joins
RUN pip install --no-cache-dir '/src[s3,gcs,azure,avro,delta,excel,iceberg]'

COPY docker/recipe.yml /etc/datahub-joins/recipe.yml
ENV DATAHUB_TELEMETRY_ENABLED=false \
    DATAHUB_JOINS_MODELS=/models
USER 10001
WORKDIR /home/joins/state

# A run is a job, and its exit status is its verdict. While it lasts, this shows that the store's disk has room.
HEALTHCHECK --interval=1m --timeout=10s \
    CMD ["python", "-c", "import shutil; raise SystemExit(shutil.disk_usage('.').free < 100 << 20)"]

ENTRYPOINT ["datahub-joins"]
CMD ["ingest", "/etc/datahub-joins/recipe.yml"]

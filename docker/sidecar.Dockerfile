# The embedding sidecar. From the repository's root:
#   docker build -f docker/sidecar.Dockerfile -t datahub-joins-sidecar .
# Torch's default build for Linux carries the CUDA libraries, so the host needs only NVIDIA's driver and
# container toolkit. Without a GPU, the same image runs on the CPU.
FROM python:3.11-slim-bookworm

RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 joins \
    && install -d -o joins /cache /models

# A layer of its own, since it is gigabytes and outlives many changes to the code.
RUN pip install --no-cache-dir torch==2.13.0

COPY pyproject.toml README.md LICENSE /src/
COPY datahub_joins /src/datahub_joins
RUN pip install --no-cache-dir '/src[sidecar,s3,gcs,azure]'

ENV HF_HOME=/cache \
    HF_HUB_DISABLE_TELEMETRY=1 \
    DATAHUB_JOINS_MODELS=/models \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 10001
WORKDIR /home/joins
EXPOSE 8731

# The first start downloads the backbone.
HEALTHCHECK --interval=15s --timeout=10s --start-period=10m \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8731, timeout=8); c.request('GET', '/health'); raise SystemExit(c.getresponse().status != 200)"]

# On this address the sidecar refuses to start without DATAHUB_JOINS_SIDECAR_TOKEN.
ENTRYPOINT ["datahub-joins"]
CMD ["serve", "--host", "0.0.0.0"]

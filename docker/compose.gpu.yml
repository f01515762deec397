# Gives the sidecar a GPU: add `-f docker/compose.gpu.yml` after the main file.
services:
  sidecar:
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: 1, capabilities: [gpu] }

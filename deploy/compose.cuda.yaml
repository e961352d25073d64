# Add to the other: docker compose -f deploy/compose.yaml -f deploy/compose.cuda.yaml up --build
x-gpu: &gpu
  build:
    dockerfile: deploy/Dockerfile.cuda
  deploy:
    resources:
      reservations:
        devices:
          - { driver: nvidia, count: 1, capabilities: [gpu] }

services:
  translator: *gpu
  extractor: *gpu

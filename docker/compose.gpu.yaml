# Gives the server and the optimizer a GPU: docker compose -f compose.yaml -f compose.gpu.yaml up --build
# By default they share GPU 0. With two, set SPAR_OPTIMIZER_GPU=1 and SPAR_GPU_MEMORY=1.

services:
  server:
    build:
      args: { FLAVOR: cuda }
    environment: &on-gpu
      SPAR_DEVICE: cuda
      SPAR_GPU_MEMORY: ${SPAR_GPU_MEMORY:-0.45}
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, device_ids: ["${SPAR_SERVER_GPU:-0}"], capabilities: [gpu] }]

  optimizer:
    build:
      args: { FLAVOR: cuda }
    environment: *on-gpu
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, device_ids: ["${SPAR_OPTIMIZER_GPU:-0}"], capabilities: [gpu] }]

  # These have no libtorch. The same flavor only spares a second build.
  selfplay: &through-the-server
    build:
      args: { FLAVOR: cuda }
    environment:
      SPAR_INFERENCE: server

  evaluator: *through-the-server

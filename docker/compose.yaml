# A head and workers on one machine. PROJECT holds stages.yaml, the videos and the store.
#   export PROJECT=/path/to/project RUN_AS=$(id -u):$(id -g) RAY_AUTH_TOKEN=$(openssl rand -hex 32)
#   docker compose -f docker/compose.yaml up -d        # add --profile gpu for the GPUs
#   docker compose -f docker/compose.yaml exec head reelmill run --address head:6379
name: reelmill

x-node: &node
  image: reelmill:cpu
  build: {context: .., dockerfile: docker/Dockerfile, target: cpu}
  user: ${RUN_AS:-1000}
  init: true
  environment:
    RAY_AUTH_MODE: token
    RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?set it to a secret}
    # torch needs a name, and RUN_AS may have none in the image.
    USER: reelmill
  volumes: ["${PROJECT:?set it to the project's folder}:/project"]

services:
  # It publishes no port: whoever reaches Ray and has the token can run any code.
  head:
    <<: *node
    command: [start-ray, --head, --port, "6379", --num-cpus, "0"]

  worker: &worker
    <<: *node
    command: [start-ray, --address, "head:6379"]
    depends_on: [head]
    restart: on-failure
    cpus: ${WORKER_CPUS:-2}
    deploy:
      replicas: ${WORKERS:-2}

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    image: reelmill:cuda
    build: {context: .., dockerfile: docker/Dockerfile, target: cuda}
    # No limit: decoding for one GPU takes up to 16 cores.
    cpus: ${GPU_WORKER_CPUS:-0}
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]

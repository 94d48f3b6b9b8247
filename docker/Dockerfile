# From the repository's root:
#   docker build -f docker/Dockerfile --target cpu -t reelmill:cpu .
#   docker build -f docker/Dockerfile --target cuda -t reelmill:cuda .
# Debian's versions move on, and the package's own bounds choose the rest.
# hadolint global ignore=DL3008,DL3013

FROM python:3.12-slim-bookworm AS base
# libarchive reads RAR, and KubeRay's probes call wget.
RUN apt-get update \
    && apt-get install -y --no-install-recommends libarchive13 wget \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 reelmill \
    && install --directory --owner reelmill --group reelmill /project \
    && echo '{}' > /home/reelmill/ray_bootstrap_config.yaml
# That file keeps Ray from asking cloud metadata addresses. The caches lie in /tmp, so that any --user can write them.
ENV RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=disabled:// \
    NUMBA_CACHE_DIR=/tmp/numba \
    TRITON_CACHE_DIR=/tmp/triton \
    REELMILL_CACHE=/tmp/objects \
    REELMILL_WEIGHTS=/project/weights \
    HF_HOME=/project/weights/hub
COPY pyproject.toml README.md LICENSE /source/
COPY pipeline /source/pipeline
COPY extractors /source/extractors
COPY docker/start-ray /usr/local/bin/
WORKDIR /project

FROM base AS cpu
RUN pip install --no-cache-dir --index-url https://download.pytorch.org/whl/cpu torch torchvision \
    && pip install --no-cache-dir /source "ray[default]"
USER 1000
CMD ["reelmill", "--help"]

# torch's wheels bring CUDA's libraries, and the host's container toolkit brings the driver. Triton needs a C compiler.
FROM base AS cuda
RUN apt-get update \
    && apt-get install -y --no-install-recommends gcc libc6-dev \
    && rm -rf /var/lib/apt/lists/* \
    && pip install --no-cache-dir /source "ray[default]"
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 1000
CMD ["reelmill", "--help"]

# An image for each role: --target server, optimizer, selfplay or evaluator. Build it from the repository's root.

ARG BASE=debian:bookworm-slim
ARG BUILDER=rust:1-bookworm

FROM ${BUILDER} AS build
LABEL spar.stage=build
# cpu or cuda. The CUDA build brings its own CUDA libraries, so the host needs only a driver.
ARG FLAVOR=cpu
# Folders within BUILDER that hold binaries and a libtorch which are already built. Nothing is compiled or fetched then.
ARG BINARIES=
ARG LIBTORCH=
COPY . /src
RUN /src/docker/assemble /out

FROM ${BASE} AS base
RUN useradd --uid 10727 --user-group --create-home spar && install -d -o spar -g spar /data /secrets
COPY --from=build /out/certs /etc/ssl/certs
COPY docker/healthcheck /usr/local/bin/
ENV SPAR_HEALTH_FILE=/tmp/spar-health
USER 10727:10727
WORKDIR /data
HEALTHCHECK --interval=5s --timeout=5s --start-period=60s CMD ["healthcheck"]

FROM base AS selfplay
COPY --from=build /out/bin/spar-selfplay /usr/local/bin/
ENTRYPOINT ["spar-selfplay"]

FROM base AS evaluator
COPY --from=build /out/bin/spar-evaluator /usr/local/bin/
ENTRYPOINT ["spar-evaluator"]

FROM base AS torch
COPY --from=build /out/libtorch /opt/libtorch
ENV LD_LIBRARY_PATH=/opt/libtorch/torch/lib NVIDIA_DRIVER_CAPABILITIES=compute,utility

FROM torch AS optimizer
COPY --from=build /out/bin/spar-optimizer /usr/local/bin/
ENTRYPOINT ["spar-optimizer"]

# It also has `spar`, for status, backups and exports.
FROM torch AS server
COPY --from=build /out/bin/spar-server /out/bin/spar /usr/local/bin/
ENV SPAR_RUN=/data/run SPAR_LISTEN=0.0.0.0:7727
EXPOSE 7727
ENTRYPOINT ["spar-server"]

FROM python:3.13-slim-bookworm AS base

FROM base AS build
WORKDIR /source
COPY . .
RUN sh tools/image/build.sh /opt/topictide

FROM base
RUN useradd --uid 10001 --user-group --no-create-home topictide \
    && install --directory --owner 10001 --group 0 --mode 770 /data
# numba finds a kernel's cache by the path of its source, so this path is the same in both stages.
COPY --from=build /opt/topictide /opt/topictide
# Off loopback a token is required. The first start makes one in the state.
ENV PATH=/opt/topictide/image:$PATH \
    TOPICTIDE_STATE=/data/state \
    TOPICTIDE_GRPC=0.0.0.0:50051 \
    TOPICTIDE_HTTP=0.0.0.0:8080
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 50051 8080
HEALTHCHECK --interval=15s --timeout=5s --start-period=30s \
    CMD ["python3", "/opt/topictide/image/health.py"]
ENTRYPOINT ["topictide"]
CMD ["serve"]

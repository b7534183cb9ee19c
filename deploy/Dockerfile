# From the repository's root: docker build --file deploy/Dockerfile --tag compass:0.1.0 .

FROM python:3.11-slim AS build
WORKDIR /src
COPY . .
RUN python -m venv /opt/compass \
    && /opt/compass/bin/pip install --no-cache-dir --only-binary :all: --constraint pins.txt .

FROM python:3.11-slim
RUN useradd --uid 10001 --no-create-home --home-dir /tmp --shell /usr/sbin/nologin compass
COPY --from=build /opt/compass /opt/compass
ENV PATH=/opt/compass/bin:$PATH \
    COMPASS_API_ADDRESS=0.0.0.0:50051 \
    COMPASS_WEB_ADDRESS=0.0.0.0:8080 \
    COMPASS_METRICS_ADDRESS=0.0.0.0:9100 \
    COMPASS_LOG_FORMAT=json
# By number, so that Kubernetes can tell that it is not root.
USER 10001
EXPOSE 50051 8080 9100
ENTRYPOINT ["compass"]
CMD ["--help"]

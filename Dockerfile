FROM python:3.11.14-slim-bookworm AS base
ENV PYTHONUNBUFFERED=1 PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
RUN useradd --uid 10001 --create-home --home-dir /data loopsight
COPY constraints.txt /tmp/constraints.txt
WORKDIR /data


# MLflow's own image runs as root, so docker-compose.yml builds this one.
FROM base AS mlflow
RUN pip install --constraint /tmp/constraints.txt mlflow
USER 10001
EXPOSE 5000


FROM base AS loopsight
RUN --mount=target=/source pip install --constraint /tmp/constraints.txt "/source[grpc]"
USER 10001
# Off loopback the server needs LOOPSIGHT_API_KEY, and says so if it is missing.
ENV LOOPSIGHT_HOST=0.0.0.0
VOLUME /data
EXPOSE 4317 4318
CMD ["loopsight", "serve"]

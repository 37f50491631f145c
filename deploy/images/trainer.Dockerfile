# Training and studies, alone or as a node of a Ray cluster. Build from the checkout's root:
#   docker build -f deploy/images/trainer.Dockerfile -t motewatch-trainer:0.1.0 .
# It holds Ultralytics, which is AGPL-3.0.
FROM python:3.14.8-slim-bookworm

COPY deploy/images/pins/trainer.txt /opt/pins.txt
RUN pip install --no-cache-dir --no-deps --only-binary :all: --requirement /opt/pins.txt
RUN --mount=type=bind,target=/source pip install --no-cache-dir --no-deps /source
RUN useradd --uid 10001 --user-group --create-home motewatch
# Without this file, each Ray head asks the clouds' metadata addresses where it is running.
RUN echo "{}" > /home/motewatch/ray_bootstrap_config.yaml

USER 10001:10001
WORKDIR /home/motewatch
ENV RAY_USAGE_STATS_ENABLED=0 ORT_DISABLE_TELEMETRY=1 YOLO_OFFLINE=1 YOLO_AUTOINSTALL=0
# So that only /tmp and ~/.cache have to be writable.
ENV XDG_CONFIG_HOME=/tmp/config YOLO_CONFIG_DIR=/tmp
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
ENTRYPOINT ["motewatch"]
CMD ["--help"]

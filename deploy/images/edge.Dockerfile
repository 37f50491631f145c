# The agent. Build from the checkout's root:
#   docker build -f deploy/images/edge.Dockerfile -t motewatch-edge:0.1.0 .
#   docker build -f deploy/images/edge.Dockerfile -t motewatch-edge:0.1.0-cuda --build-arg DEVICE=cuda .
FROM python:3.14.8-slim-bookworm

# CUDA's libraries come as wheels, so both builds have one base. The host brings the driver.
ARG DEVICE=cpu
COPY deploy/images/pins/edge-${DEVICE}.txt /opt/pins.txt
RUN pip install --no-cache-dir --no-deps --only-binary :all: --requirement /opt/pins.txt
RUN --mount=type=bind,target=/source pip install --no-cache-dir --no-deps /source
RUN useradd --uid 10001 --user-group --create-home --home-dir /var/lib/motewatch motewatch

USER 10001:10001
WORKDIR /var/lib/motewatch
VOLUME /var/lib/motewatch
ENV MOTEWATCH_STATE=/var/lib/motewatch/state
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
HEALTHCHECK --start-period=60s CMD ["python", "-c", "from http.client import *; c = HTTPConnection('127.0.0.1:9464'); c.request('GET', '/healthz'); assert c.getresponse().status == 200"]
ENTRYPOINT ["motewatch"]
CMD ["agent"]

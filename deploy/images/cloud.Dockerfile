# The aggregator. Build from the checkout's root:
#   docker build -f deploy/images/cloud.Dockerfile -t motewatch-cloud:0.1.0 .
FROM python:3.14.8-slim-bookworm

COPY deploy/images/pins/cloud.txt /opt/pins.txt
RUN pip install --no-cache-dir --no-deps --only-binary :all: --requirement /opt/pins.txt
RUN --mount=type=bind,target=/source pip install --no-cache-dir --no-deps /source
RUN useradd --uid 10001 --user-group --create-home --home-dir /var/lib/motewatch motewatch

USER 10001:10001
WORKDIR /var/lib/motewatch
VOLUME /var/lib/motewatch
# So it refuses to start without a token.
ENV MOTEWATCH_HOST=0.0.0.0
EXPOSE 8080
HEALTHCHECK --start-period=60s CMD ["python", "-c", "from http.client import *; c = HTTPConnection('127.0.0.1:8080'); c.request('GET', '/readyz'); assert c.getresponse().status == 200"]
ENTRYPOINT ["motewatch"]
CMD ["aggregator"]

"""The agent's gRPC port."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from pydantic import SecretStr

from motewatch_edge.agent.agent import Agent
from motewatch_edge.control.service import MAX_STREAMS, AgentService
from motewatch_proto.access import has_token
from motewatch_proto.v1 import control_pb2, control_pb2_grpc

SERVICE_NAME = control_pb2.DESCRIPTOR.services_by_name["AgentService"].full_name

_THREADS = MAX_STREAMS + 8
_OPTIONS = [
    ("grpc.so_reuseport", 0),  # Or a second agent would share the port in silence.
    ("grpc.keepalive_time_ms", 30_000),  # Frees the place of a caller whose link has died.
]


class ControlServer:
    def __init__(self, agent: Agent, address: str) -> None:
        settings = agent.settings
        guards: list[grpc.ServerInterceptor] = [_TokenGuard(settings.token)] if settings.token else []
        threads = ThreadPoolExecutor(_THREADS, "grpc")
        self._server = grpc.server(threads, interceptors=guards, options=_OPTIONS, maximum_concurrent_rpcs=4 * _THREADS)
        control_pb2_grpc.add_AgentServiceServicer_to_server(AgentService(agent), self._server)
        self._health = health.HealthServicer()
        self._health.set(SERVICE_NAME, health_pb2.HealthCheckResponse.SERVING)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        reflection.enable_server_reflection([SERVICE_NAME, health.SERVICE_NAME, reflection.SERVICE_NAME], self._server)
        try:
            if settings.tls_key and settings.tls_cert:
                pair = (settings.tls_key.read_bytes(), settings.tls_cert.read_bytes())
                port = self._server.add_secure_port(address, grpc.ssl_server_credentials([pair]))
            else:
                port = self._server.add_insecure_port(address)
        except RuntimeError:
            unusable = ", or the TLS certificate and key are not a pair" if settings.tls_key else ""
            raise OSError(0, f"the port is in use{unusable}") from None
        self.address = f"{address.rpartition(':')[0]}:{port}"
        self._server.start()

    def close(self) -> None:
        self._health.enter_graceful_shutdown()
        self._server.stop(grace=None).wait(0.5)


class _TokenGuard(grpc.ServerInterceptor):
    def __init__(self, token: SecretStr) -> None:
        self._token = token

    def intercept_service(
        self, continuation: Callable[[grpc.HandlerCallDetails], Any], details: grpc.HandlerCallDetails
    ) -> Any:
        offered = str(dict(details.invocation_metadata).get("authorization", ""))
        if details.method.startswith(f"/{health.SERVICE_NAME}/") or has_token(offered, self._token):
            return continuation(details)
        # A handler of streams fits a call of any kind, and reads none of it.
        return grpc.stream_stream_rpc_method_handler(
            lambda _, context: context.abort(grpc.StatusCode.UNAUTHENTICATED, "the token is missing or wrong.")
        )

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Exit, Option, Typer

from motewatch.commands import options

if TYPE_CHECKING:
    from motewatch.fleet import FleetSettings

fleet = Typer(no_args_is_help=True, help="Drive one agent, or many, over gRPC.")

Agents = Annotated[
    list[str] | None, Option("--agent", metavar="HOST[:PORT]", help="Repeat it for several. Default: this box's.")
]
Ca = Annotated[Path | None, Option(metavar="FILE", help="ca.pem from `fleet certs`. Turns TLS on.")]
Name = Annotated[str, Argument(metavar="CAMERA")]
Revision = Annotated[int | None, Option(metavar="N", help="Refuse if the agent has moved on from this revision.")]
CameraFile = Annotated[
    Path | None, Option(metavar="FILE", help="YAML with any of a camera's keys, such as zones, masks and limits.")
]


def _settings(context: Context) -> FleetSettings:
    from motewatch.fleet import FleetSettings
    from motewatch.settings import load

    return load(FleetSettings, {name: context.params[name] for name in ("agents", "ca", "token_file", "config")})


def _as_json(message: Any) -> dict[str, Any]:
    from google.protobuf.json_format import MessageToDict

    return MessageToDict(message, preserving_proto_field_name=True, always_print_fields_with_no_presence=True)


def _report_failures(answers: list[tuple[str, Any]]) -> None:
    from motewatch.terminal import log

    failures = [answer for _, answer in answers if isinstance(answer, Exception)]
    for failure in failures:
        log.error("%s", failure)
    if failures:
        raise Exit(1)


@fleet.command()
def status(
    context: Context,
    as_json: Annotated[bool, Option("--json", help="Everything, the cameras' settings too.")] = False,
    agents: Agents = None, ca: Ca = None, token_file: options.TokenFile = None, config: options.Config = None,
) -> None:  # fmt: skip
    """Show each agent and each camera."""
    from rich.console import Console

    from motewatch.fleet import status_tables

    answers = _settings(context).ask_all(lambda client: client.status())
    if as_json:
        shown = {at: {"error": str(one)} if isinstance(one, Exception) else _as_json(one) for at, one in answers}
        print(json.dumps(shown, indent=2))
    else:
        console = Console(width=None if Console().is_terminal else 400)
        for index, table in enumerate(status_tables(answers)):
            console.print(*[""] * bool(index), table)
    _report_failures(answers)


@fleet.command()
def add(
    context: Context,
    name: Name,
    source: Annotated[str | None, Argument(help="As the agent reaches it.")] = None,
    rate: options.Rate = None, username: options.Username = None, password_file: options.PasswordFile = None,
    file: CameraFile = None, revision: Revision = None,
    agents: Agents = None, ca: Ca = None, token_file: options.TokenFile = None, config: options.Config = None,
) -> None:  # fmt: skip
    """Add a camera."""
    from motewatch.camera_edits import read_edit

    camera, _ = read_edit(context.params, whole=True)
    print(f"Added {name}. The agent is at revision {_settings(context).only_client().add_camera(camera, revision)}.")


@fleet.command()
def change(
    context: Context,
    name: Name,
    source: Annotated[str | None, Option(help="A new address.")] = None,
    rate: options.Rate = None, username: options.Username = None, password_file: options.PasswordFile = None,
    file: CameraFile = None, revision: Revision = None,
    agents: Agents = None, ca: Ca = None, token_file: options.TokenFile = None, config: options.Config = None,
) -> None:  # fmt: skip
    """Change a camera's address, rate, zones, masks or limits. What is not given stays."""
    from motewatch.camera_edits import read_edit

    revision = _settings(context).only_client().update_camera(*read_edit(context.params, whole=False), revision)
    print(f"Changed {name}. The agent is at revision {revision}.")


@fleet.command()
def remove(
    context: Context,
    name: Name,
    revision: Revision = None,
    agents: Agents = None, ca: Ca = None, token_file: options.TokenFile = None, config: options.Config = None,
) -> None:  # fmt: skip
    """Remove a camera."""
    print(f"Removed {name}. The agent is at revision {_settings(context).only_client().remove_camera(name, revision)}.")


@fleet.command()
def snapshot(
    context: Context,
    name: Name,
    out: Annotated[Path, Option(metavar="FILE")] = Path("snapshot.jpg"),
    agents: Agents = None, ca: Ca = None, token_file: options.TokenFile = None, config: options.Config = None,
) -> None:  # fmt: skip
    """Save a camera's latest picture."""
    out.write_bytes(_settings(context).only_client().snapshot(name))
    print(f"Wrote {out}")


@fleet.command()
def watch(
    context: Context,
    name: Annotated[str, Argument(metavar="[CAMERA]", show_default=False)] = "",
    conf: Annotated[float | None, Option(help="Everything that scores this or more.")] = None,
    agents: Agents = None, ca: Ca = None, token_file: options.TokenFile = None, config: options.Config = None,
) -> None:  # fmt: skip
    """Print live detections, a line of JSON for each frame."""
    for frame in _settings(context).only_client().detections(name, conf):
        print(json.dumps(_as_json(frame)), flush=True)


@fleet.command()
def rollout(
    context: Context,
    model: Annotated[Path, Argument(help="An ONNX file.")],
    watch: Annotated[float, Option(metavar="S", min=1, help="How long the first agent is watched.")] = 30,
    agents: Agents = None, ca: Ca = None, token_file: options.TokenFile = None, config: options.Config = None,
) -> None:  # fmt: skip
    """Put a model on one agent, and on the rest only if that one stays healthy."""
    from motewatch_edge.control.rollout import roll_out

    roll_out(model.read_bytes(), _settings(context).clients(), watch)


@fleet.command()
def rollback(
    context: Context,
    only: Annotated[str | None, Option(metavar="MODEL_ID", help="Leave alone any agent that runs another.")] = None,
    agents: Agents = None, ca: Ca = None, token_file: options.TokenFile = None, config: options.Config = None,
) -> None:  # fmt: skip
    """Return each agent to the model that it ran before."""
    from motewatch_edge.control.client import AgentClient

    def one(client: AgentClient) -> None:
        now = client.status()
        if only in (None, now.model_id):
            print(f"{client.address}: is back on {client.roll_back_model(now.revision).model_id}.\n", end="")
        else:
            print(f"{client.address}: left alone, as it runs {now.model_id}.\n", end="")

    _report_failures(_settings(context).ask_all(one))


@fleet.command()
def certs(
    hosts: Annotated[list[str], Argument(metavar="HOST...", help="Each agent's name or IP address.")],
    out: Annotated[Path, Option(metavar="DIR", help="Run it on the same folder to add agents.")] = Path("certs"),
) -> None:
    """Make the certificates and the token that agents need to listen beyond loopback."""
    from motewatch_edge.control.certificates import make_certificates

    first = make_certificates(out, hosts)[0]
    print(
        f"Copy {out / 'token'} and the agent's own folder to each agent, and keep {out / 'ca.key'} here. Then:\n"
        f"  motewatch agent ... --grpc 0.0.0.0:50051 --tls-cert {first / 'cert.pem'} --tls-key {first / 'key.pem'}"
        f" --token-file {out / 'token'}\n"
        f"  motewatch fleet status --agent {hosts[0]} --ca {out / 'ca.pem'} --token-file {out / 'token'}"
    )

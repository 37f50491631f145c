"""Gathers a command's settings from its flags, the environment and a YAML file, in that order of precedence."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args, get_origin

import yaml
from pydantic import BaseModel, ValidationError
from yaml.composer import ComposerError
from yaml.constructor import ConstructorError

from motewatch_proto.errors import MotewatchError, describe
from motewatch_proto.secrets import with_credentials

MAX_FILE_BYTES = 2**20


class SettingsError(MotewatchError):
    pass


class _AsTyped(yaml.SafeLoader):
    """Leaves every value as text for pydantic, which knows its type: YAML would read the password 0123 as 83."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """YAML would keep the last of two equal keys, and drop a list of cameras in silence."""
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return {name: value for name, value in super().construct_mapping(node, deep).items() if value is not None}

    def construct_document(self, node: yaml.Node) -> Any:
        """Elsewhere a key without a value is not set, but an alert with nothing under its name has the defaults."""
        for key, rules in node.value if isinstance(node, yaml.MappingNode) else ():
            if str(key.value).lower() == "alerts" and isinstance(rules, yaml.MappingNode):
                empty = yaml.MappingNode(self.DEFAULT_MAPPING_TAG, [])
                rules.value = [(name, empty if rule.tag.endswith(":null") else rule) for name, rule in rules.value]
        return super().construct_document(node)


def load[Settings: BaseModel](model: type[Settings], flags: Mapping[str, Any]) -> Settings:
    """`flags` holds None, or nothing, for whatever was not given, and the file's path under `config`."""
    given = {name: value for name, value in flags.items() if value is not None and value not in ([], ())}
    config = given.pop("config", None) or os.environ.get("MOTEWATCH_CONFIG")
    kinds = {name: field.annotation for name, field in model.model_fields.items()}
    layers = [(f"{config}: ", read_yaml(Path(config)))] if config else []
    passwords = {f"{name}_password": name for name in ("redis", "db") if name in kinds}
    secrets = [*(name for name in kinds if name.endswith("token")), *passwords]
    for name, kind in (kinds | dict.fromkeys(passwords, str) | {f"{name}_file": Path for name in secrets}).items():
        if text := os.environ.get(variable := f"MOTEWATCH_{name.upper()}"):
            many = tuple in map(get_origin, (kind, *get_args(kind)))
            layers.append((f"{variable}: ", {name: text.split(",") if many else text}))
    values: dict[str, Any] = {}
    origins: dict[str, str] = {}
    for origin, layer in (*layers, ("", given)):
        # A secret and the file that holds it are one setting.
        replaced = {name.removesuffix("_file") for name in layer}
        values = {name: value for name, value in values.items() if name.removesuffix("_file") not in replaced} | layer
        origins |= dict.fromkeys(layer, origin)
    for name in secrets:
        if file := values.pop(f"{name}_file", None):
            values[name], origins[name] = Path(str(file)).read_text("utf-8-sig", "replace"), f"{file}: "
    for name, address in passwords.items():
        if name in values:
            values[address] = _with_password(address, str(values.get(address, "")), str(values.pop(name)))
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0]) if problem["loc"] else ""
        if problem["type"] == "missing" and len(problem["loc"]) == 1:
            raise SettingsError(
                "name a SOURCE." if name == "sources" else f"--{name.replace('_', '-')} is needed."
            ) from None
        raise SettingsError(f"{origins.get(name, '')}{describe(error)}.") from None


def _with_password(name: str, url: str, password: str) -> str:
    """So that an address can be shown, and its password kept in a file or a variable, exactly as it is."""
    if not re.match(r"(rediss?|postgres(ql)?(\+\w+)?)://", url):
        raise SettingsError(f"{name}_password is given, so --{name} should be a server's address.")
    return with_credentials(url, password=password.rstrip("\r\n"))


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise SettingsError(f"{path}: a settings file may be at most {MAX_FILE_BYTES >> 20} MiB.")
        content = yaml.load(path.read_bytes(), _AsTyped)
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        # PyYAML's own message quotes the line, which may hold a password.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        quotes_value = isinstance(error, ComposerError | ConstructorError) or "tag" in str(error.problem)
        problem = "put a value that starts with * or ! in quotes" if quotes_value else error.problem
        raise SettingsError(f"{path}, line {line}: not valid YAML: {problem}.") from None
    except yaml.YAMLError, RecursionError, ValueError:
        raise SettingsError(f"{path}: not UTF-8 YAML, or nested too deeply.") from None
    if not isinstance(content, dict | None):
        raise SettingsError(f"{path}: expected lines of the form `name: value`.")
    return {str(name).lower().replace("-", "_"): value for name, value in (content or {}).items()}

"""A dashboard's queries, put to Prometheus as Grafana would put them."""

import json
import math
import re
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import httpx


def unanswered(dashboard: Path, prometheus: httpx.Client, chosen: Mapping[str, str]) -> list[str]:
    """The titles of the panels, and the names of the variables, for which a query gives no number.

    A variable that is not in `chosen` has its default: all, or else the first.
    """
    board, missing, now = json.loads(dashboard.read_text()), [], time.time()
    values = {"$__rate_interval": "1m", "$__range": "1h"}

    def ask(path: str, key: str, query: str, **more: Any) -> Any:
        query = re.sub(r"\$(__\w+|{\w+:regex})", lambda variable: values[variable[0]], query)
        answer = prometheus.get(f"/api/v1/{path}", params={key: query, **more})
        assert answer.status_code == 200, (query, answer.text)
        return answer.json()["data"]

    for variable in (one for one in board["templating"]["list"] if one["type"] == "query"):
        selector, label = variable["query"].removeprefix("label_values(").removesuffix(")").rsplit(", ", 1)
        offered, name = ask(f"label/{label}/values", "match[]", selector), variable["name"]
        if (value := chosen.get(name, min(offered, default=None))) not in offered:
            return [name]
        escaped = re.sub(r"[\\^$*+?.()|[\]{}/]", r"\\\g<0>", value)  # Grafana's own rule.
        values[f"${{{name}:regex}}"] = escaped if name in chosen else variable.get("allValue", escaped)
    for panel in board["panels"]:
        for target in panel.get("targets", ()):
            span = {} if target.get("instant") else {"start": now - 300, "end": now, "step": 1}
            found = ask("query_range" if span else "query", "query", target["expr"], **span)["result"]
            if not any(
                math.isfinite(float(value)) for one in found for _, value in one.get("values") or [one["value"]]
            ):
                missing.append(panel["title"])
    return missing

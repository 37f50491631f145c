"""The console in a browser."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from playwright.sync_api import Browser, Page, expect

PHONE = {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True}


@contextmanager
def console(browser: Browser, url: str, **device: Any) -> Iterator[Page]:
    """Says yes to every question. Fails on a script's error, a breach of the content policy, or another host."""
    expect.set_options(timeout=30_000)
    faults: list[object] = []
    origin = "/".join(url.split("/")[:3])
    with browser.new_context(**{"viewport": {"width": 1600, "height": 900}} | device) as context:
        page = context.new_page()
        page.on("dialog", lambda dialog: dialog.accept())
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda line: faults.append(line.text) if "Content Security" in line.text else None)
        page.on("request", lambda request: None if request.url.startswith(origin) else faults.append(request.url))
        page.goto(url)
        yield page
    assert not faults

"""The plain install, made from a wheel and from a git address, away from the checkout and off the network."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.rig.processes import ROOT, program

pytestmark = pytest.mark.timeout(600)


def run(*command, cwd=None):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, cwd=cwd, env=env)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


def offline(*command, cwd):
    """In a network namespace that holds only loopback."""
    isolate = [program("unshare"), "--net", *["--map-root-user"] * (os.geteuid() != 0)]
    return run(*isolate, "sh", "-c", f'{program("ip")} link set lo up && exec "$@"', "sh", *command, cwd=cwd)


def test_both_installs_run_detect_and_the_demo(tmp_path, clip):
    source, venv = tmp_path / "source", tmp_path / "venv"
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, source / name)
    for step in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m."],
    ):
        run("git", *step, cwd=source)
    run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, source)
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    pip, command = (sys.executable, "-m", "pip", "--python", venv), venv / "bin/motewatch"
    for origin in (next(tmp_path.glob("*.whl")), f"git+file://{source}"):
        run(*pip, "install", "--no-compile", origin)
        assert not {"torch", "ultralytics", "ray"} & set(run(*pip, "list").split())
        assert "120 frames, 3 tracks" in offline(command, "detect", clip.path, "--out", "out", cwd=tmp_path)
        log = offline(command, "demo", "--duration", 3, cwd=tmp_path)
        assert ("The console is at" in log, "running mote-" in log, "failed" in log) == (True, True, False)
        assert (next(venv.glob("lib/*/site-packages/motewatch_cloud")) / "web/console/index.html").exists()
        assert (next(venv.glob("lib/*/site-packages/motewatch_trainer")) / "evaluation/report.html").exists()
        assert "3 model-labelled tracks" in offline(command, "data", "annotate", clip.path, cwd=tmp_path)
        assert "errors: 0" in offline(command, "data", "check", "annotation", cwd=tmp_path)
        shutil.rmtree(tmp_path / "annotation")
        needs = subprocess.run([command, "train", "mote", "--out", "x"], capture_output=True, text=True, cwd=tmp_path)
        assert ".[train]" in needs.stderr
        run(*pip, "uninstall", "--yes", "motewatch")

"""Builds the wheel: the command with cargo, and then all else with maturin.

Maturin builds a module or a program, but not both. It does ship a folder of data, whose scripts
are installed as commands, so the command is put there first.
"""

import json
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import maturin

get_requires_for_build_wheel = maturin.get_requires_for_build_wheel
get_requires_for_build_editable = maturin.get_requires_for_build_editable
get_requires_for_build_sdist = maturin.get_requires_for_build_sdist

# Below `tool.maturin.data` of pyproject.toml.
SCRIPTS = Path("target/wheel/scripts")


def _add_command() -> None:
    # With the module's package chosen too, both are built from the same dependencies.
    packages = ["--package", "wavesmith", "--package", "wavesmith-python"]
    options = ["--release", "--locked", "--message-format", "json-render-diagnostics"]
    if not shutil.which("cargo"):
        raise SystemExit("building Wavesmith needs Rust; https://rustup.rs installs it")
    lines = subprocess.check_output(["cargo", "build", *packages, "--bin", "wavesmith", *options])
    [command] = filter(None, (json.loads(line).get("executable") for line in lines.splitlines()))
    SCRIPTS.mkdir(parents=True, exist_ok=True)
    shutil.copy(command, SCRIPTS)


def build_wheel(
    wheel_directory: str,
    config_settings: Mapping[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    _add_command()
    return maturin.build_wheel(wheel_directory, config_settings, metadata_directory)


def build_editable(
    wheel_directory: str,
    config_settings: Mapping[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    _add_command()
    return maturin.build_editable(wheel_directory, config_settings, metadata_directory)


def build_sdist(sdist_directory: str, config_settings: Mapping[str, Any] | None = None) -> str:
    SCRIPTS.mkdir(parents=True, exist_ok=True)
    return maturin.build_sdist(sdist_directory, config_settings)

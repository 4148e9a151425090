"""Prints pip constraints that pin each dependency in pyproject.toml to the lowest version that it allows."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))["project"]
# The linters have no bounds, since nothing but CI runs them.
extras = [line for extra, lines in project["optional-dependencies"].items() if extra != "lint" for line in lines]
for requirement in map(Requirement, project["dependencies"] + extras):
    if requirement.name != project["name"]:
        bounds = [bound.version for bound in requirement.specifier if bound.operator == ">="]
        if not bounds:
            raise SystemExit(f"{requirement.name} declares no lowest version")
        print(f"{requirement.name}=={bounds[0]}")

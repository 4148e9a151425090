import tomllib

import pytest
from packaging.requirements import Requirement
from support import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
REQUIREMENTS = {each.name: each for each in map(Requirement, PROJECT["dependencies"])}


@pytest.mark.parametrize(
    ("platform", "machine", "last_with_a_wheel"),
    [
        ("win32", "AMD64", 14),
        ("win32", "ARM64", 0),
        ("win32", "x86", 0),
        ("darwin", "arm64", 15),
        ("darwin", "x86_64", 15),
        ("linux", "x86_64", 15),
        ("linux", "aarch64", 14),
        ("linux", "riscv64", 0),
        ("freebsd14", "amd64", 0),
    ],
)
def test_ironcalc_is_required_only_where_it_has_a_wheel(platform, machine, last_with_a_wheel):
    system = {"sys_platform": platform, "platform_machine": machine, "platform_python_implementation": "CPython"}
    for minor in range(11, 18):
        is_required = REQUIREMENTS["ironcalc"].marker.evaluate(system | {"python_version": f"3.{minor}"})
        assert is_required == (minor <= last_with_a_wheel)


def test_the_lowest_pandas_installs_beside_numpy_2():
    assert list(REQUIREMENTS["pandas"].specifier.filter(["2.2.1", "2.2.2"])) == ["2.2.2"]

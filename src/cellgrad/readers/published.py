"""The numbers that the sources print. They are only ever compared with; no calculation reads them."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple


class Claim(NamedTuple):
    what: str
    where: str
    printed: list[str]  # As printed, so that the text gives the precision.
    rounding: Literal["exact", "rounded", "cut off"] = "rounded"
    labels: list[str] | None = None
    corrected: list[str] | None = None  # For an erratum: what the source should have printed.
    inferred: bool = False  # It rests on an input that the source shows only in a figure.
    reason: str = ""

    def label(self, index: int) -> str:
        return self.labels[index] if self.labels else self.what + f" {index + 1}" * (len(self.printed) > 1)

    def decimals(self, printed: str) -> int:
        return 9 if self.rounding == "exact" else len(printed.partition(".")[2])


@cache
def _published() -> dict[str, Any]:
    package = Path(__file__).parents[1]
    # A wheel carries the file inside the package; a checkout keeps it in golden/.
    path = (
        package / "published.toml"
        if (package / "published.toml").exists()
        else package.parents[1] / "golden/published.toml"
    )
    return tomllib.loads(path.read_text("utf-8"))


def claims() -> dict[str, Claim]:
    return {name: Claim(**fields) for name, fields in _published()["claims"].items()}


def mnist_figures(recipe: str) -> dict[str, Any]:
    return dict(_published()["mnist"][recipe])

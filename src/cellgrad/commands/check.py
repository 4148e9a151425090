"""`check`: each published number beside the computed one."""

from collections import Counter
from typing import TYPE_CHECKING, Any, NamedTuple

from cellgrad.commands.results import WorkbookResult, aligned, frame
from cellgrad.engine.symbols import Input, value_of
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.tables import Column, counter, fit_widths
from cellgrad.lessons.catalogue import VOLUMES
from cellgrad.readers.published import Claim, claims
from cellgrad.views.claims import as_printed

if TYPE_CHECKING:
    import pandas as pd


class Finding(NamedTuple):
    id: str
    what: str
    printed: str
    published: float
    computed: float
    status: str  # matches, erratum, inferred or differs
    where: str
    note: str


def judge(name: str, claim: Claim, values: list[float]) -> list[Finding]:
    """Compare at the printed precision. An erratum must match its correction, and so can still differ."""
    findings = []
    for index, (printed, value) in enumerate(zip(claim.printed, values, strict=True)):
        expected = claim.corrected[index] if claim.corrected else printed
        agrees = float(as_printed(value, claim, printed)) == float(expected)
        is_erratum = float(expected) != float(printed)
        status = "differs" if not agrees else "erratum" if is_erratum else "inferred" if claim.inferred else "matches"
        suffix = f".{index + 1}" * (len(values) > 1)
        findings.append(
            Finding(
                name + suffix, claim.label(index), printed, float(printed), value, status, claim.where, claim.reason
            )
        )
    return findings


class Check(WorkbookResult):
    def __init__(self, findings: list[Finding]) -> None:
        self.claims = findings
        self.passed = all(finding.status != "differs" for finding in findings)

    @property
    def table(self) -> "pd.DataFrame":
        return frame(self.claims)

    def summary(self) -> dict[str, Any]:
        return {"passed": self.passed, "claims": [finding._asdict() for finding in self.claims]}

    def __str__(self) -> str:
        rows = [
            [one.id, one.what, one.printed, f"{one.computed:.{max(6, len(one.printed) - 1)}g}", one.status]
            for one in self.claims
        ]
        notes = {one.note: one.id for one in reversed(self.claims) if one.note}
        counts = ", ".join(f"{count} {status}" for status, count in Counter(one.status for one in self.claims).items())
        lines = [aligned([["id", "what", "published", "computed", "status"], *rows], left=2), ""]
        return "\n".join(
            [
                *lines,
                *(f"{name}: {note}" for note, name in reversed(notes.items())),
                "",
                f"{len(rows)} numbers: {counts}.",
            ]
        )

    def _book(self) -> Book:
        """A record of this check. The live comparisons are in the lesson workbooks."""
        book = Book("Published numbers")
        columns = [counter(field, [getattr(one, field) for one in self.claims]) for field in ("id", "what", "printed")]
        columns.append(Column("computed", Input([one.computed for one in self.claims]), theme.FIXED, decimals=5))
        columns.append(counter("status", [one.status for one in self.claims]))
        sheet = book.long_table(
            "Check",
            "Each published number beside ours",
            "A record; the lesson workbooks make these comparisons live.",
            columns,
        )
        fit_widths(sheet, columns)
        return book


def check() -> Check:
    """Compute every number that the sources print, apart from MNIST's, and compare."""
    ours = {name: symbol for volume in VOLUMES for name, symbol in volume.claims().items()}
    return Check(
        [
            finding
            for name, claim in claims().items()
            for finding in judge(name, claim, value_of(ours[name]).ravel().tolist())
        ]
    )

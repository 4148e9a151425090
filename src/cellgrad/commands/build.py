"""`build`: write every lesson workbook."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from cellgrad.commands.results import Result, check_folder, frame, packed
from cellgrad.commands.second_core import on_two_cores
from cellgrad.lessons.catalogue import VOLUMES, Volume
from cellgrad.xlsx.files import PathLike, replacing
from cellgrad.xlsx.likeness import is_same_workbook

if TYPE_CHECKING:
    import pandas as pd


class Files(Result):
    """Every lesson workbook. Those in `unchanged` were there already, and up to date."""

    def __init__(self, files: list[Path], unchanged: list[Path]) -> None:
        self.files, self.unchanged = files, unchanged

    @property
    def table(self) -> "pd.DataFrame":
        return frame({"file": self.summary()["files"]})

    def summary(self) -> dict[str, Any]:
        return {"files": list(map(str, self.files)), "unchanged": list(map(str, self.unchanged))}

    def __str__(self) -> str:
        return "\n".join(
            f"Kept {path}, which is up to date" if path in self.unchanged else f"Wrote {path}" for path in self.files
        )


def _content(volume: Volume) -> bytes:
    return packed(volume.whole())


def build(output: PathLike = "workbooks", *, force: bool = False) -> Files:
    """Write the lesson workbooks into a folder. One that is up to date, or was changed, is kept unless `force`."""
    paths = check_folder(output, [volume.file_name for volume in VOLUMES], force)
    unchanged = []
    with on_two_cores(_content, VOLUMES) as contents:
        for path, content in zip(paths, contents, strict=True):
            if not force and is_same_workbook(path, content):
                unchanged.append(path)
            else:
                with replacing(path, force) as stream:
                    stream.write(content)
    return Files(paths, unchanged)

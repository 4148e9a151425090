"""`build`: write every lesson workbook."""

from cellgrad.commands.results import Files, save_all
from cellgrad.lessons.catalogue import VOLUMES
from cellgrad.xlsx.files import PathLike


def build(output: PathLike = "workbooks", *, force: bool = False) -> Files:
    """Write the lesson workbooks into a folder. One that someone has changed is kept, unless `force`."""
    return Files(save_all({volume.file_name: volume.whole for volume in VOLUMES}, output, force))

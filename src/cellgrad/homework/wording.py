"""The words by which `mark` finds its way around a worksheet and a key.

Homework that is already handed out carries them, so a change here must leave the earlier forms readable.
"""

import re

DECIMALS = 3
KEY_TITLE = "Key: "
ANSWERED = "The yellow cells hold the answers; their working is listed below."
WORKING = "The working"
NAME_LABEL = "Your name"
CODE = re.compile(r"Code ([0-9A-F]{8})\b")
WORKING_LINE = re.compile(r"([A-Z]+\d+)  \((.*?)\):   ")


def code_line(code: str) -> str:
    return f"Code {code} pairs a worksheet with its key."


def working_line(cell: str, label: str, working: str) -> str:
    return f"{cell}  ({label}):   {working}"

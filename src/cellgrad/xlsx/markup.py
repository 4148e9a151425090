"""Text inside the XML of a workbook."""

import re

_NOT_ALLOWED = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


def escape(text: str) -> str:
    """XML cannot hold most control characters; Office spells them `_x001B_`."""
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return _NOT_ALLOWED.sub(lambda match: f"_x{ord(match[0]):04X}_", text)

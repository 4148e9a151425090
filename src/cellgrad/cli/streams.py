"""Standard output and error that outlast their reader, and stay legible in a narrow code page."""

import errno
import io
import os
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

# fmt: off
PLAIN_SPELLINGS = {
    "−": "-", "×": "*", "·": "*", "²": "^2", "√": "sqrt", "′": "'", "‖": "||", "∂": "d", "±": "+/-",
    "≤": "<=", "≥": ">=", "≠": "<>", "≈": "~", "→": "->", "←": "<-", "↑": "^", "↓": "v", "✓": "ok", "✗": "x",
    "Σ": "sum", "β": "beta", "δ": "delta", "ε": "epsilon", "λ": "lambda", "ρ": "rho", "η": "eta", "μ": "mu",
    "Π": "product", "ℓ": "l", **dict(zip("₀₁₂₃₄₅₆₇₈₉₊₋", "0123456789+-", strict=True)),
    "ₜ": "_t", "ᵗ": "^t", "ᵀ": "^T",
    "…": "...", "–": "-", "—": "-", "’": "'", "“": '"', "”": '"',
}
# fmt: on
_NO_READER = (errno.EPIPE, errno.EINVAL, errno.EBADF)  # Windows calls a broken pipe an invalid argument.


class _Redirected(io.FileIO):
    """A pipe or a file. After one failed write it drops the rest, so that exiting does not fail again."""

    failed = False
    holds_the_result = False

    def write(self, data: "ReadableBuffer", /) -> int:
        if not self.failed:
            try:
                return super().write(data)
            except OSError as error:
                self.failed = True
                if self.holds_the_result and error.errno not in _NO_READER:
                    raise
        return memoryview(data).nbytes


class _Legible(io.TextIOWrapper):
    """Spells out the symbols that its encoding lacks. Only UTF-8 can keep any other character, which is the user's."""

    def write(self, text: str, /) -> int:
        super().write(text[:0])  # click tells a text stream from a binary one by whether it refuses bytes.
        lacking = {character for character in set(text) if not character.encode(self.encoding, "ignore")}
        if lacking <= PLAIN_SPELLINGS.keys() or self.isatty():
            super().write(text.translate({ord(each): PLAIN_SPELLINGS.get(each, each) for each in lacking}))
        else:
            self.reconfigure(encoding="utf-8", errors=self.errors)
            super().write(text)
        return len(text)


def sturdy(stream: TextIO | None, *, holds_the_result: bool) -> TextIO:
    """A stand-in for a standard stream, which is None if it was closed. Only losing a result is an error."""
    if stream is None:
        return open(os.devnull, "w", encoding="utf-8", errors="ignore")  # noqa: PTH123
    buffer = stream.buffer
    if not stream.isatty():
        redirected = _Redirected(stream.fileno(), "w", closefd=False)
        redirected.holds_the_result = holds_the_result
        buffer = io.BufferedWriter(redirected)
    return _Legible(buffer, stream.encoding, "backslashreplace", line_buffering=True)

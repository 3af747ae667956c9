"""Numbers from a text file, as instruments, scripts and spreadsheets write them."""

import re
from pathlib import Path

import charset_normalizer
import numpy as np

from cgi_rig.errors import InputError
from cgi_rig.patterns.source import Array

_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE | re.ASCII)
_ONE_COMMA = re.compile(r"[-+]?\d+,\d+(e[-+]?\d+)?", re.IGNORECASE)
_NOT_TWO_COUNTS = re.compile(r"-.*|.*,0\d.*|.*e.*", re.IGNORECASE)


def read_table(path: Path, *, two_columns_possible: bool) -> Array:
    """The (rows, columns) of numbers below any title or header."""
    text = str(charset_normalizer.from_path(path).best() or "").replace("−", "-")
    lines = {
        number: line.strip().rstrip(",; \t")
        for number, line in enumerate(text.splitlines(), 1)
        if line.strip(",;\"' \t\xa0") and not line.lstrip().startswith("#")
    }
    first = next((n for n, line in lines.items() if _all_numbers(re.split(r"[\s,;|\"]+", line))), 0)
    if not first:
        raise InputError(f"{path} has no line of numbers: is it the file with the readings?")
    lines = {number: line for number, line in lines.items() if number >= first}
    decimal_comma = _has_decimal_commas(path, list(lines.values()), two_columns_possible)

    rows: list[list[str]] = []
    for number, line in lines.items():
        line = re.sub(r'","|, ', ";", line).replace('"', "")
        fields = re.split(r" *[\t,;|] *|\s+", line.replace(",", ".") if decimal_comma else line)
        if bad := [field for field in fields if not _NUMBER.fullmatch(field)]:
            what = f"{bad[0][:30]!r}, which is not a number" if bad[0] else "an empty cell"
            raise InputError(f"Line {number} of {path} has {what}: correct or remove it.")
        if rows and len(fields) != len(rows[0]):
            raise InputError(
                f"Line {number} of {path} has {len(fields)} numbers, but line {first} has "
                f"{len(rows[0])}: correct or remove the odd one."
            )
        rows.append(fields)
    return np.array(rows, dtype=np.float64)


def _all_numbers(fields: list[str]) -> bool:
    return all(_NUMBER.fullmatch(field) for field in fields if field)


def _has_decimal_commas(path: Path, lines: list[str], two_columns_possible: bool) -> bool:
    text = "\n".join(lines)
    if "." in text or not re.search(r"\d,\d", text):
        return False
    if re.search(r"[;|\t\"]|\d,? \s*-?\d", text):
        return True
    with_comma = [line for line in lines if "," in line]
    if not all(_ONE_COMMA.fullmatch(line) for line in with_comma):
        return False
    if len(with_comma) < len(lines) or any(map(_NOT_TWO_COUNTS.fullmatch, lines)):
        return True
    counting_up = np.all(np.diff([float(line.partition(",")[0]) for line in lines]) > 0)
    if two_columns_possible or counting_up:
        raise InputError(
            f"{lines[0]!r} in {path} could be one number with a decimal comma or two whole "
            "numbers: save the file with decimal points, or with semicolons between columns."
        )
    return True

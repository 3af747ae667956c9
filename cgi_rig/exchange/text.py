"""Numbers from a text file, as instruments, scripts and spreadsheets write them.

A lost or added value would put every later reading on the wrong pattern, so anything that might
be a reading, but cannot be read as one, stops the import.
"""

import logging
import re
import unicodedata
from pathlib import Path

import charset_normalizer
import numpy as np

from cgi_rig.errors import InputError, look_up
from cgi_rig.patterns.source import Array

_log = logging.getLogger(__name__)

_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE | re.ASCII)
_REPR = re.compile(r"(?:(?:np|numpy)\.\w+|array|tensor)\(([^()]*?)(?:,\s*dtype=[\w.]+)?\)")
_DATE = r"(?:\d{4}[-/]\d\d[-/]\d\d|\d\d?[./]\d\d?[./]\d{4})[ T\t,;]"
_CLOCK = r'\d\d?(?::\d\d){1,2}(?:\.\d+|,\d+(?="?[;\t]))?(?:Z|[-+]\d\d:\d\d| [AP]M)?'
# At the start of a line, with the separator that follows it, if a number comes next.
_TIME_STAMP = re.compile(rf'^ *"?(?:{_DATE})?{_CLOCK}"? *[,;\t ] *(?=["+.-]*\d)', re.MULTILINE)
_PANDAS_HEADER = re.compile(r"\A(?=[,;]0[\d,;]*\s)")
_FAILED_READING = re.compile(
    r'""|#[A-Z/0]+[!?]?|#+|-{1,3}|n/?a|null|none|err(or)?|ov(er)?lo?a?d|ol', re.IGNORECASE
)
_ONE_COMMA = re.compile(r"[-+]?\d+,\d+(e[-+]?\d+)?", re.IGNORECASE)
_NOT_TWO_COUNTS = re.compile(r"-.*|.*,0\d.*|.*e.*", re.IGNORECASE)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
_DECIMAL_MARKS = {"comma": True, "point": False}
_CHOOSE = "choose with --decimal comma or --decimal point"


def read_table(path: Path, *, two_columns_possible: bool, decimal: str | None = None) -> Array:
    """The (rows, columns) of numbers below any title or header."""
    text = str(charset_normalizer.from_path(path).best() or "")
    text = _REPR.sub(r"\1", unicodedata.normalize("NFKC", text).replace("−", "-")).rstrip()
    if text.startswith("[") and text.endswith("]"):  # a printed list, which may have been wrapped
        text = re.sub(r"[\[\]]", "", re.sub(r"(?<![\]\s])(?<!\],)\s*\n\s*", " ", text))
    all_lines = _TIME_STAMP.sub("", _PANDAS_HEADER.sub("index", text)).splitlines()
    header, lines = _data_lines(path, all_lines)
    if decimal:
        decimal_comma = look_up("decimal mark", decimal, _DECIMAL_MARKS)
    else:
        decimal_comma = _has_decimal_commas(
            path, header, list(lines.values()), two_columns_possible
        )

    rows: list[list[str]] = []
    for number, line in lines.items():
        line = re.sub(r'","|, ', ";", line).replace('"', "")
        fields = re.split(r" *[\t,;|] *|\s+", line.replace(",", ".") if decimal_comma else line)
        if bad := [field for field in fields if not _NUMBER.fullmatch(field)]:
            what = f"{bad[0][:30]!r}, which is not a number" if bad[0] else "an empty cell"
            raise InputError(
                f"Line {number} of {path} has {what}: correct it, or remove it together with its "
                "pattern."
            )
        if rows and len(fields) != len(rows[0]):
            raise InputError(
                f"Line {number} of {path} has {len(fields)} numbers, but line {min(lines)} has "
                f"{len(rows[0])}: correct or remove the odd one."
            )
        rows.append(fields)
    if _is_numbered_header(rows):
        _log.warning(
            "Line %d of %s was taken as column numbers, not as readings.", min(lines), path
        )
        del rows[0]
    empty = [n for n in range(min(lines), max(lines)) if not all_lines[n - 1].strip(",; \t")]
    if 0 < len(empty) < len(lines) - 1:  # more would be double spacing
        _log.warning(
            "%s has empty lines among its numbers (%d, first line %d). They were skipped: if one "
            "stands for a lost reading, all that follow are on the wrong patterns.",
            *(path, len(empty), empty[0]),
        )
    return np.array(rows, dtype=np.float64)


def _data_lines(path: Path, all_lines: list[str]) -> tuple[str, dict[int, str]]:
    """The line above the first that has only numbers, and from that one on, by their line numbers,
    all that are neither blank nor comments.
    """
    lines = {
        number: line.strip().rstrip(",; \t")
        for number, line in enumerate(all_lines, 1)
        if line.strip(",; \t") and not re.match(r"\s*#\s", line)
    }
    above = 0
    for number, line in lines.items():
        if (fields := _fields(line)) and all(map(_NUMBER.fullmatch, fields)):
            if above and _could_be_a_reading(lines[above], line):
                raise InputError(
                    f"Line {above} of {path} has {lines[above]!r}, which looks like a failed "
                    "reading: put a plain number there, or remove the line if it is a header."
                )
            return lines.get(above, ""), {n: line for n, line in lines.items() if n >= number}
        above = number
    raise InputError(
        f"{path} has no line of numbers alone: check that it is the file with the readings, and "
        "remove any column of text."
    )


def _fields(line: str) -> list[str]:
    return [field for field in re.split(r"[\s,;|\"]+", line) if field]


def _could_be_a_reading(header: str, first_line: str) -> bool:
    """An error code among numbers, a number with a unit, or a few characters around a number with
    as many decimals as the next.
    """
    words = [field for field in _fields(header) if not _NUMBER.fullmatch(field)]
    if all(map(_FAILED_READING.fullmatch, words)) or re.fullmatch(r"-?\d+[.,]\d+ ?\w{1,2}", header):
        return True
    decimals = [len(digits) for digits in re.findall(r"\d[.,](\d{2,})", f"{first_line} {header}")]
    in_header = re.search(r"\d[.,]\d{2}", header) and len(header) < len(first_line) + 10
    return bool(in_header and len(set(decimals)) == 1)


def _is_numbered_header(rows: list[list[str]]) -> bool:
    """pandas heads columns 0, 1, …, which stands out where every true value has a decimal point."""
    numbered = rows[0] == [str(column) for column in range(len(rows[0]))]
    return numbered and len(rows) > 1 and all("." in field for row in rows[1:] for field in row)


def _has_decimal_commas(path: Path, header: str, lines: list[str], two_columns: bool) -> bool:
    text = "\n".join(lines)
    with_comma = re.findall(r"[^\s;|\"]*\d,\d[^\s;|\"]*", text)
    plain_pairs = all(map(_ONE_COMMA.fullmatch, lines))
    if plain_pairs and re.fullmatch(r"[^,]*,[^, ][^,]*", header):  # it heads two columns
        return False
    if ";" not in text and with_comma and all(map(_GROUPED.fullmatch, with_comma)) and lines[1:]:
        raise InputError(
            f"The comma of {with_comma[0]!r} in {path} could mark thousands, decimals or columns: "
            f"{_CHOOSE}, or save the file without thousands separators."
        )
    if "." in text or not with_comma:
        return False
    if re.search(r"[;|\t\"]|\d,? \s*-?\d", text):
        return True
    if not all(map(_ONE_COMMA.fullmatch, with_comma)):
        return False
    if not plain_pairs or any(map(_NOT_TWO_COUNTS.fullmatch, lines)):
        return True
    # Among so many decimals, some would have begun with a zero.
    wholes = [float(line.partition(",")[0]) for line in lines]
    if two_columns or np.all(np.diff(wholes) > 0) or (len(lines) > 60 and np.ptp(wholes) > 9):
        raise InputError(
            f"{lines[0]!r} in {path} could be one number with a decimal comma or two whole "
            f"numbers: {_CHOOSE}."
        )
    return True

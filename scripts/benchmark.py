"""This project beside its peers, in one run: python scripts/benchmark.py [SECTION ...]

It needs the `scripts` and `test` extras.
"""

import argparse
import sys
from pathlib import Path

from rich.console import Console

sys.path.insert(0, str(Path(__file__).parents[1]))  # the cases are shared with the tests

from scripts.benchmarks import acquiring, live, sampling, solving
from tests.cases import DATA, scenes_in

SECTIONS = {
    section.__name__: section
    for part in (solving, sampling, acquiring, live)
    for section in part.SECTIONS
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument(
        "--scenes", type=Path, default=DATA / "scenes", help="a folder of PNG files"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - SECTIONS.keys():
        parser.error(f"no section {unknown.pop()}: choose from {', '.join(SECTIONS)}")
    if not (pictures := scenes_in(arguments.scenes)):
        parser.error(f"no PNG file in {arguments.scenes}: name a folder with --scenes")
    for section in arguments.sections or SECTIONS:
        Console(width=140).print(SECTIONS[section](pictures))

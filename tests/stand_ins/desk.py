"""The live window, which says where its controls are so that a test can click on them.

It answers each line on its input with the centres of those that are ready for a click.
"""

import json
import sys
from pathlib import Path

from PySide6.QtCore import QSocketNotifier
from PySide6.QtWidgets import QLineEdit

from cgi_rig.view.window.main import open_window

application, window = open_window(Path(sys.argv[1]), "learned", None)


def answer():
    sys.stdin.readline()
    controls = {name: getattr(window, name) for name in ("solver", "save", "stop", "scrubber")}
    if isinstance(focused := application.focusWidget(), QLineEdit):
        controls["file name"] = focused
    places = {n: c.mapToGlobal(c.rect().center()) for n, c in controls.items() if c.isEnabled()}
    if (menu := window.solver.view()).isVisible():
        places["vmp"] = menu.mapToGlobal(menu.visualRect(menu.model().index(1, 0)).center())
    print(json.dumps({name: place.toTuple() for name, place in places.items()}), flush=True)


asked = QSocketNotifier(sys.stdin.fileno(), QSocketNotifier.Type.Read)
asked.activated.connect(answer)
application.exec()

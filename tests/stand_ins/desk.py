"""The live window, which says where its controls are so that a test can click on them."""

import json
import sys
from pathlib import Path

from cgi_rig.view.window.main import open_window

application, window = open_window(Path(sys.argv[1]), "learned", None)
controls = {name: getattr(window, name) for name in ("solver", "save", "stop", "scrubber")}
centres = {name: c.mapToGlobal(c.rect().center()).toTuple() for name, c in controls.items()}
print(json.dumps(centres), flush=True)
application.exec()

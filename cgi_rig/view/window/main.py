"""The window itself: its controls, and keeping its panels up with the feed."""

from dataclasses import replace
from pathlib import Path
from typing import cast

from PySide6 import QtCore, QtWidgets  # before pyqtgraph, which takes the Qt that it finds loaded

# isort: split
import pyqtgraph as pg

from cgi_calibration.diagnosis import diagnose
from cgi_rig import plugins
from cgi_rig.errors import CgiRigError
from cgi_rig.solvers import SOLVERS
from cgi_rig.solvers.model.problem import MIN_READINGS
from cgi_rig.store import access
from cgi_rig.view.image_file import check_image_path, save_image
from cgi_rig.view.window.feed import Choice, Feed, Snapshot
from cgi_rig.view.window.panels import ImagePanel, QualityPanel, TracePanel

_SIZE = QtCore.QSize(1200, 680)
_TICK_MS = 40


def open_window(
    path: Path, solver: str, projector: tuple[int, int] | None
) -> tuple[QtWidgets.QApplication, Window]:
    application = cast("QtWidgets.QApplication", pg.mkQApp("cgi-rig"))
    screens = [application.primaryScreen(), *application.screens()]
    free = [s for s in screens if not (projector and s.geometry().contains(*projector))]
    if not free:
        raise CgiRigError("The window stays shut, since the only screen is the projector's.")
    pg.setConfigOptions(background="w", foreground="k")
    window, room = Window(Feed(path, Choice(plugins.name_of(solver)))), free[0].availableGeometry()
    window.setScreen(free[0])
    window.resize(_SIZE.boundedTo(room.size() * 0.92))
    window.move(room.center() - window.rect().center())
    # Taking the keyboard could make the projector's fullscreen window shrink away.
    window.setAttribute(QtCore.Qt.WidgetAttribute.WA_ShowWithoutActivating, projector is not None)
    window.show()
    application.processEvents()
    return application, window


class Window(QtWidgets.QWidget):
    def __init__(self, feed: Feed) -> None:
        super().__init__()
        self.feed = feed
        self._drawn: dict[str, object] = {}
        self._said = ""
        self._found: list[str] = []
        self.status, self.findings, self._place = (_label() for _ in range(3))
        self.findings.setWordWrap(True)
        names = list(dict.fromkeys([*SOLVERS, *plugins.registered("solver"), feed.choice.solver]))
        self.solver = QtWidgets.QComboBox(maxVisibleItems=len(names))
        self.solver.addItems(names)
        self.solver.setCurrentText(feed.choice.solver)
        self.solver.currentTextChanged.connect(self._choose_solver)
        self.save = QtWidgets.QPushButton("Save picture…", self)
        self.save.clicked.connect(self._save)
        self.stop = QtWidgets.QPushButton("Stop run", self)
        self.stop.clicked.connect(self._stop)
        self.scrubber = QtWidgets.QSlider(QtCore.Qt.Orientation.Horizontal)
        self.scrubber.valueChanged.connect(self._scrub)

        plots = pg.GraphicsLayoutWidget()
        self._image = ImagePanel(plots, 0, "Image", pg.ColorMap([0, 1], ["k", "w"]))
        self._errors = ImagePanel(plots, 1, "Standard error", pg.colormap.get("magma"))
        self._quality, self._trace = QualityPanel(plots, 2), TracePanel(plots, 3)
        plots.ci.layout.setRowStretchFactor(0, 2)
        top, bottom = QtWidgets.QHBoxLayout(), QtWidgets.QHBoxLayout()
        top.addWidget(self.status, 1)
        for widget in (_label("Solver"), self.solver, self.save, self.stop):
            top.addWidget(widget)
        bottom.addWidget(self.scrubber, 1)
        bottom.addWidget(self._place)
        self._place.setMinimumWidth(
            self.fontMetrics().horizontalAdvance("The first 1000000 readings")
        )
        layout = QtWidgets.QVBoxLayout(self)
        layout.addLayout(top)
        layout.addWidget(plots, 1)
        layout.addLayout(bottom)
        layout.addWidget(self.findings)

        self.setWindowTitle(feed.path.name)
        self._timer = QtCore.QTimer(self, interval=_TICK_MS)
        self._timer.timeout.connect(self._catch_up)
        self._timer.start()
        self._catch_up()
        feed.start()

    def _is_new(self, name: str, value: object) -> bool:
        new, self._drawn[name] = self._drawn.get(name) is not value, value
        return new

    def _catch_up(self) -> None:
        feed = self.feed
        snapshot, picture, errors = feed.snapshot, feed.picture, feed.errors
        self.save.setEnabled(picture is not None)
        self.stop.setEnabled(bool(snapshot and snapshot.recording))
        if not snapshot:
            self.status.setText("Finding the frames in the light…")
            return
        run, unit = snapshot.run, snapshot.run.header.unit or ""
        if new_snapshot := self._is_new("snapshot", snapshot):
            self._show_snapshot(snapshot)
        if picture and self._is_new("picture", picture):
            source = f"{picture.choice.solver}, {picture.result.readings} readings"
            self.setWindowTitle(f"{feed.path.name}: {source}")
            self._image.show(f"Image by {source}", picture.result.image, unit)
            self._trace.show_trace(snapshot, picture, unit)
            self._trace.show_blocks(snapshot, picture)
        elif new_snapshot:
            self._trace.show_blocks(snapshot, picture)
        if errors and self._is_new("errors", errors):
            solver, std = errors[0].choice.solver, errors[1]
            title = f"{solver} gives no errors" if std is None else "Standard error"
            self._errors.show(title, std, unit, from_zero=True)
        if picture and self._is_new("qualities", qualities := feed.qualities):
            points = [(n, q) for (name, n), q in qualities.items() if name == picture.choice.solver]
            self._quality.show(points, run.wanted if snapshot.recording else 0)
        solving = " (solving…)" * bool(picture and picture.choice != feed.choice)
        first = feed.choice.first
        self._place.setText((f"The first {first} readings" if first else "All readings") + solving)
        notes = picture.result.notes if picture else ()
        self.findings.setText(
            "\n".join(filter(None, [self._said, feed.trouble, *self._found, *notes]))
        )

    def _show_snapshot(self, snapshot: Snapshot) -> None:
        run = snapshot.run
        vitals, valid = run.header.vitals, int(run.valid.sum())
        self._found = [str(finding) for finding in diagnose(vitals)] if vitals else []
        if vitals and not self._found:
            self._found = ["The doctor has found nothing wrong so far."]
        self.status.setText(_status(snapshot))
        with QtCore.QSignalBlocker(self.scrubber):
            self.scrubber.setRange(min(MIN_READINGS, valid), valid)
            self.scrubber.setPageStep(max(1, valid // 10))
            self.scrubber.setValue(self.feed.choice.first or valid)

    def _choose_solver(self, name: str) -> None:
        self.feed.choice = replace(self.feed.choice, solver=name)

    def _scrub(self, first: int) -> None:
        live = first == self.scrubber.maximum()
        self.feed.choice = replace(self.feed.choice, first=None if live else first)

    def _stop(self) -> None:
        try:
            access.ask_to_stop(self.feed.path)
        except OSError as error:
            self._said = f"Cannot stop the run ({error}): press Ctrl-C where it was started."

    def _save(self) -> None:
        picture, run = self.feed.picture, self.feed.path
        dialog = QtWidgets.QFileDialog(self, "Save the picture", str(run.with_suffix(".png")))
        dialog.setAcceptMode(QtWidgets.QFileDialog.AcceptMode.AcceptSave)
        dialog.setNameFilter("Pictures (*.png *.tiff *.tif *.npy)")
        dialog.setDefaultSuffix("png")
        if not (picture and dialog.exec()):
            return
        try:
            check_image_path(path := Path(dialog.selectedFiles()[0]), run)
            save_image(path, picture.result.image)
            self._said = f"Saved {path}."
        except (CgiRigError, OSError) as error:
            self._said = f"The picture was not saved: {error}"


def _label(text: str = "") -> QtWidgets.QLabel:
    """Plain text, since it may hold a user's file name."""
    return QtWidgets.QLabel(text, textFormat=QtCore.Qt.TextFormat.PlainText)


def _status(snapshot: Snapshot) -> str:
    run = snapshot.run
    valid, wanted = int(run.valid.sum()), run.wanted
    state = "Recording" if snapshot.recording else "Finished" if run.finished else "Stopped"
    stored = (
        f"{run.skipped + len(run)} readings" if run.continuous else f"{valid} of {wanted} readings"
    )
    facts = [state, stored]
    if invalid := len(run) - valid:
        facts.append(f"{invalid} rejected")
    if run.rig_seconds and valid:
        rate_hz = (run.skipped + valid) / run.rig_seconds
        facts.append(f"{rate_hz:.1f} a second")
        left_s = [] if run.continuous else [(wanted - valid) / rate_hz]
        if seconds := run.header.stop_rule.seconds:
            left_s.append(max(seconds - run.rig_seconds, 0))
        if snapshot.recording and left_s:
            facts.append("{:.0f}:{:02.0f} left".format(*divmod(round(min(left_s)), 60)))
    return "   ·   ".join(facts)

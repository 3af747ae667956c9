"""A driver's warnings reach the person at the bench."""

import logging

from cgi_rig.cli.output import logged_warnings
from cgi_rig.processes.child import Child


def test_a_command_prints_them(capsys):
    with logged_warnings():
        logging.getLogger("cgi_drivers.visa").warning("Mind the range.")
    assert "Mind the range." in capsys.readouterr().err


def test_a_child_process_passes_them_on(caplog):
    def job(wanted):
        logging.getLogger("cgi_drivers.visa").warning("Mind the range.")
        yield from ()

    with Child(job, (), lambda message: None) as child:
        child.wind_up()
    assert caplog.messages == ["Mind the range."]

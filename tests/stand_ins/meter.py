"""A SCPI instrument on a loopback socket, or on a serial line."""

import os
import re
import socketserver
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Model:
    """`knows` matches the commands that it accepts. To a question that it lacks, it is silent."""

    identity: str | None
    query: str
    knows: str
    has_error_queue: bool = True
    sample_s: float = 0.003


_THORLABS = (
    r"SENS:(CORR:WAV|POW:RANG|AVER:COUN) [\d.e+-]+|SENS:POW:UNIT W"
    r"|(SENS:POW:RANG:AUTO|INP:PDI:FILT:LPAS:STAT) [01]"
)
PM100 = Model("Thorlabs,PM100D,P0000000,2.8.0", "MEAS:POW?", _THORLABS)
PM101 = replace(PM100, identity="Thorlabs,PM101,M00000000,1.4.0", sample_s=0.001)
PM400 = replace(PM101, identity="Thorlabs,PM400,P5000000,1.4.0")
PM16 = replace(PM101, identity="Thorlabs,PM16-121,000000000,1.2.0")
KEYSIGHT = Model("Keysight Technologies,34461A,MY00000000,A.03.01", "READ?", "(CONF:)?VOLT:DC.*")
RIGOL = Model("RIGOL TECHNOLOGIES,DS1054Z,DS1ZA0,00.04.04", ":MEAS:ITEM? VAVG,CHAN1", ":RUN")
DS4000E = Model("RIGOL TECHNOLOGIES,DS4024E,DS4A0,00.01.03", ":MEAS:VAVG? CHAN1", ":RUN")
DS1000E = Model("Rigol Technologies,DS1102E,DS1EB0,00.02.06", ":MEAS:VAV? CHAN1", ":RUN", False)
LOW_PASS_HZ = 15


class Meter:
    """It averages `light`. After `healthy_s`, `fault` gives its readings.

    `commands` has all that it was told and that gets no answer, and `state` the values it took.
    """

    def __init__(self, model, light, fault=None, healthy_s=0.0):
        self.model, self.light, self.fault, self.healthy_s = model, light, fault, healthy_s
        # As its last user left it.
        self.state = {"SENS:POW:RANG:AUTO": "1", "SENS:AVER:COUN": "1"}
        self.errors = ['-410,"Query INTERRUPTED"']
        self.commands, self.hung_up, self.resource = [], threading.Event(), None
        self.wait = time.sleep

    def converse(self, lines, write):
        self.hung_up.clear()
        started_s = time.perf_counter()
        with suppress(OSError):
            for line in lines:
                faulty = self.fault and time.perf_counter() > started_s + self.healthy_s
                if (reply := self.answer(line.decode().strip(), faulty)) is not None:
                    write(f"{reply}\n".encode())
        self.hung_up.set()

    def answer(self, command, faulty):
        model = self.model
        if command == "*IDN?":
            return model.identity
        if command == model.query:
            return self.fault() if faulty else self.reading()
        if command == "SYST:ERR?" and model.has_error_queue:
            return self.errors.pop(0) if self.errors else '+0,"No error"'
        if command.endswith("?") and command[:-1] in self.state:
            return self.state[command[:-1]]
        self.commands.append(command)
        if command == "*CLS":
            self.errors.clear()
        elif re.fullmatch(model.knows, command):
            name, _, value = command.partition(" ")
            self.state[name] = value
        else:
            self.errors.append('-113,"Undefined header"')
        return None

    def reading(self):
        start_s = time.perf_counter()
        self.wait(self.model.sample_s * int(self.state["SENS:AVER:COUN"]))
        filtered = self.state.get("INP:PDI:FILT:LPAS:STAT") == "1"
        ages_s = np.linspace(0, 0.12, 60) if filtered else np.zeros(1)
        light = self.light(np.linspace(start_s, time.perf_counter(), 16)[:, None] - ages_s)
        weights = np.exp(-2 * np.pi * LOW_PASS_HZ * ages_s)
        return f"{np.average(light, axis=1, weights=weights).mean():+.8E}"


@contextmanager
def serve_meter(model=PM100, light=np.zeros_like, **behaviour):
    meter = Meter(model, light, **behaviour)

    class Conversation(socketserver.StreamRequestHandler):
        def handle(self):
            meter.converse(self.rfile, self.wfile.write)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Conversation) as server:
        meter.resource = f"TCPIP::127.0.0.1::{server.server_address[1]}::SOCKET"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield meter
        finally:
            server.shutdown()


@contextmanager
def serial_meter(model, light):
    """On a pseudo-terminal, whose descriptor is its `port`."""
    meter, (ours, port) = Meter(model, light), os.openpty()
    meter.port, meter.resource = port, f"ASRL{os.ttyname(port)}::INSTR"
    with os.fdopen(ours, "r+b", buffering=0) as line:
        threading.Thread(target=meter.converse, args=[line, line.write], daemon=True).start()
        try:
            yield meter
        finally:
            os.close(port)
            meter.hung_up.wait(10)

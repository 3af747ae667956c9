"""A SCPI instrument on a loopback socket."""

import socketserver
import threading
import time
from contextlib import contextmanager, suppress

import numpy as np

PM100 = "Thorlabs,PM100D,P0000000,2.8.0", "MEAS:POW?"
KEYSIGHT = "Keysight Technologies,34461A,MY00000000,A.03.01", "READ?"
RIGOL = "RIGOL TECHNOLOGIES,DS1054Z,DS1ZA000000000,00.04.04", ":MEAS:ITEM? VAVG,CHAN1"


class _Conversation(socketserver.StreamRequestHandler):
    def handle(self):
        meter = self.server
        meter.hung_up.clear()
        started_s = time.perf_counter()
        with suppress(ConnectionError):
            for line in self.rfile:
                command = line.decode().strip()
                if command == "*IDN?":
                    self.wfile.write(f"{meter.identity}\n".encode())
                elif command == meter.query:
                    faulty = meter.fault and time.perf_counter() > started_s + meter.healthy_s
                    self.wfile.write(f"{meter.fault() if faulty else meter.reading()}\n".encode())
                else:
                    meter.commands.append(command)
        meter.hung_up.set()


class Meter(socketserver.ThreadingTCPServer):
    """It averages `light` for `aperture_s`. After `healthy_s`, `fault` gives its answers."""

    def __init__(self, model, light, aperture_s=0.003, fault=None, healthy_s=0.0):
        super().__init__(("127.0.0.1", 0), _Conversation)
        (self.identity, self.query), self.light, self.aperture_s = model, light, aperture_s
        self.fault, self.healthy_s = fault, healthy_s
        self.commands, self.hung_up = [], threading.Event()
        self.resource = f"TCPIP::127.0.0.1::{self.server_address[1]}::SOCKET"

    def reading(self):
        start_s = time.perf_counter()
        time.sleep(self.aperture_s)
        return f"{self.light(np.linspace(start_s, time.perf_counter(), 16)).mean():+.8E}"


@contextmanager
def serve_meter(model=PM100, light=np.zeros_like, **behaviour):
    with Meter(model, light, **behaviour) as meter:
        threading.Thread(target=meter.serve_forever, args=[0.01]).start()
        try:
            yield meter
        finally:
            meter.shutdown()

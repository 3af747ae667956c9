"""NI's gRPC device server on loopback, with one card behind it that sees whatever it is given."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import numpy as np
from nidaqmx._stubs import nidaqmx_pb2 as messages
from nidaqmx._stubs import nidaqmx_pb2_grpc as services

TIMEBASE_HZ = 20e6
RANGES_V = (0.2, 1.0, 5.0, 10.0)
INPUTS = [f"Dev1/ai{number}" for number in range(8)]
RSE, NRSE, DIFFERENTIAL, PSEUDODIFFERENTIAL = 1, 2, 4, 8
TERMINAL_BITS = {10083: RSE, 10078: NRSE, 10106: DIFFERENTIAL, 12529: PSEUDODIFFERENTIAL}
MAX_RATE = 0x22C8


class Card(services.NiDAQmxServicer):
    """`light` maps host times to volts on ai0; input n sees a steady n volts.

    `faults` maps a call's name to the error code that it gives, from `healthy_s` after the start.
    `terminals` has each input's terminal configurations, as bits. A `simultaneous` card has a
    converter for each input.
    """

    def __init__(
        self,
        light,
        top_rate_hz=250_000.0,
        faults=None,
        healthy_s=0.0,
        terminals=(RSE | NRSE | DIFFERENTIAL,) * 4 + (RSE | NRSE,) * 4,
        simultaneous=False,
    ):
        self.terminals, self.simultaneous = dict(zip(INPUTS, terminals, strict=True)), simultaneous
        self.light, self.top_rate_hz = light, top_rate_hz
        self.faults, self.healthy_s = faults or {}, healthy_s
        self.channels, self.timing, self.buffer = [], None, 0
        self.reserved, self.started_s, self.taken = False, None, 0
        self.address = self.server = None

    def _maybe_fail(self, call, context, code=None):
        due = self.started_s is None or time.perf_counter() > self.started_s + self.healthy_s
        if code := code or (due and self.faults.get(call)):
            context.set_trailing_metadata(
                [("ni-error", str(code)), ("ni-samps-per-chan-read", "0")]
            )
            context.abort(grpc.StatusCode.UNKNOWN, f"Status Code: {code}")

    def _rate_hz(self):
        return TIMEBASE_HZ / int(TIMEBASE_HZ / self.timing.rate)

    def _max_rate_hz(self):
        return self.top_rate_hz / (1 if self.simultaneous else len(self.channels))

    def CreateTask(self, request, context):
        self.reserved, self.channels, self.started_s, self.taken = True, [], None, 0
        return messages.CreateTaskResponse(task={"name": "task"}, new_session_initialized=True)

    def GetTaskAttributeString(self, request, context):
        return messages.GetTaskAttributeStringResponse(value="task")

    def CreateAIVoltageChan(self, request, context):
        self._maybe_fail("", context, -200220 * (request.physical_channel not in INPUTS))
        offered = self.terminals[request.physical_channel]
        if not offered & TERMINAL_BITS[request.terminal_config_raw]:
            self._maybe_fail("", context, -200077)
        self.channels.append(request)
        return messages.CreateAIVoltageChanResponse()

    def GetPhysicalChanAttributeInt32(self, request, context):
        self._maybe_fail("GetPhysicalChanAttributeInt32", context)
        self._maybe_fail("", context, -200220 * (request.physical_channel not in INPUTS))
        offered = self.terminals[request.physical_channel]
        return messages.GetPhysicalChanAttributeInt32Response(value_raw=offered)

    def CfgSampClkTiming(self, request, context):
        self._maybe_fail("", context, -200081 * (request.rate > self._max_rate_hz()))
        self.timing = request
        return messages.CfgSampClkTimingResponse()

    def GetTimingAttributeDouble(self, request, context):
        if request.attribute_raw == MAX_RATE:
            self._maybe_fail("samp_clk_max_rate", context)
            return messages.GetTimingAttributeDoubleResponse(value=self._max_rate_hz())
        return messages.GetTimingAttributeDoubleResponse(value=self._rate_hz())

    def GetChanAttributeDouble(self, request, context):
        asked_v = self.channels[0].max_val
        return messages.GetChanAttributeDoubleResponse(
            value=min(v for v in RANGES_V if v >= asked_v)
        )

    def SetBufferAttributeUInt32(self, request, context):
        self.buffer = request.value
        return messages.SetBufferAttributeUInt32Response()

    def StartTask(self, request, context):
        self._maybe_fail("StartTask", context)
        self.started_s = time.perf_counter()
        return messages.StartTaskResponse()

    def ReadAnalogF64(self, request, context):
        self._maybe_fail("ReadAnalogF64", context)
        count = request.num_samps_per_chan
        times_s = self.started_s + (self.taken + 1 + np.arange(count)) / self._rate_hz()
        self.taken += count
        time.sleep(max(0, times_s[-1] - time.perf_counter()))
        inputs = [INPUTS.index(channel.physical_channel) for channel in self.channels]
        rows = [np.full(count, float(n)) if n else self.light(times_s) for n in inputs]
        values = np.concatenate(rows).tolist()
        return messages.ReadAnalogF64Response(read_array=values, samps_per_chan_read=count)

    def StopTask(self, request, context):
        self._maybe_fail("StopTask", context)
        return messages.StopTaskResponse()

    def ClearTask(self, request, context):
        self.reserved = False
        return messages.ClearTaskResponse()

    def GetSystemInfoAttributeUInt32(self, request, context):
        return messages.GetSystemInfoAttributeUInt32Response(value=25)


@contextmanager
def serve_card(light=np.zeros_like, **behaviour):
    card = Card(light, **behaviour)
    with ThreadPoolExecutor(2) as threads:
        card.server = grpc.server(threads)
        services.add_NiDAQmxServicer_to_server(card, card.server)
        card.address = f"127.0.0.1:{card.server.add_insecure_port('127.0.0.1:0')}"
        card.server.start()
        try:
            yield card
        finally:
            card.server.stop(0).wait()

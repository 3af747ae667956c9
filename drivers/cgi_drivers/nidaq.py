"""A photodiode read by a National Instruments card, here or behind NI's gRPC device server."""

import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import nidaqmx
import numpy as np
from nidaqmx import errors
from nidaqmx.constants import AcquisitionType, TerminalConfiguration
from nidaqmx.stream_readers import AnalogMultiChannelReader
from nidaqmx.system import PhysicalChannel, System

from cgi_drivers.protocols import CHUNK_S, CardStream, Chunk, DeviceError
from cgi_drivers.settings import NidaqSettings, Terminal

_BUFFER_S = 10.0
_SLOW_RATE_HZ = 1000.0  # NI's default
# In the order preferred. "nrse" is last, as it needs a wire to AI SENSE.
_TERMINALS: dict[Terminal, TerminalConfiguration] = {
    "rse": TerminalConfiguration.RSE,
    "differential": TerminalConfiguration.DIFF,
    "pseudodifferential": TerminalConfiguration.PSEUDO_DIFF,
    "nrse": TerminalConfiguration.NRSE,
}
_GRPC_OPTIONS = [
    ("grpc.enable_http_proxy", 0),
    # A read has no deadline of its own, so only pings show that the server has gone.
    ("grpc.keepalive_time_ms", 5000),
    ("grpc.keepalive_timeout_ms", 5000),
    ("grpc.http2.ping_timeout_ms", 5000),
]

_OVERFLOW = "was not read in time and lost samples: lower rate_hz, and close other programs"
_ABSENT = "does not exist: check its name in NI MAX or with `cgi-rig init`, and its USB cable"
_REFUSED = "refuses a setting: correct rate_hz, range_v or terminal under [detector]"
_UNPLUGGED = "was unplugged or lost power: plug it in again, without a hub, and disable USB sleep"
_CAUSES = {
    -200279: _OVERFLOW,
    -200361: _OVERFLOW,
    -200284: "sent no samples in time: check its cable, and self-test it in NI MAX",
    -50103: "is reserved by another program: close that, or NI MAX's test panel",
    -200220: _ABSENT,
    -200170: _ABSENT,
    -201003: _UNPLUGGED,
    -88705: _UNPLUGGED,
    -88708: _UNPLUGGED,
    -88709: _UNPLUGGED,
    -50405: _UNPLUGGED,
    -200077: _REFUSED,
    -200081: _REFUSED,
    -200332: _REFUSED,
}


class NidaqDetector:
    """Samples wait in the driver's buffer, ten seconds deep, until they are read."""

    def __init__(self, task: nidaqmx.Task, stream: CardStream, settings: NidaqSettings) -> None:
        self.stream, self._settings = stream, settings
        self._reader = AnalogMultiChannelReader(task.in_stream)
        self._reader.verify_array_shape = False  # it would ask the card at every read
        self._shape = len(stream.channels), round(CHUNK_S * stream.rate_hz)

    def read(self) -> Chunk:
        samples = np.empty(self._shape)
        with _explained(self._settings):
            read = self._reader.read_many_sample(samples, self._shape[1], self._settings.timeout_s)
            if read < self._shape[1]:
                raise errors.DaqReadError(f"Only {read} samples came.", -200284, read)
        return Chunk(samples, time.perf_counter())


@contextmanager
def open_nidaq(
    settings: NidaqSettings, *, sync: bool = False, triggered: bool = False
) -> Iterator[NidaqDetector]:
    """Start continuous, hardware-clocked sampling. The card is released whatever happens."""
    roles = settings.channels(sync=sync)
    names = {
        "light": settings.channel,
        "reference": settings.reference_channel,
        "sync": settings.sync_channel,
    }
    inputs = [_one_channel(names[role]) for role in roles]
    with ExitStack() as stack:
        with _explained(settings):
            session = _session(settings, stack)
            task = nidaqmx.Task(grpc_options=session)
            stack.callback(_release, task)
            terminal = _terminal(settings.terminal, inputs, session)
            channels = [
                task.ai_channels.add_ai_voltage_chan(
                    name,
                    terminal_config=_TERMINALS[terminal],
                    min_val=-settings.range_v,  # one range for all, or each would ghost the next
                    max_val=settings.range_v,
                )
                for name in inputs
            ]
            wanted_hz = settings.wanted_rate_hz(triggered=triggered)
            rate_hz = min(wanted_hz, _top_rate_hz(task))
            buffer = round(_BUFFER_S * rate_hz)
            task.timing.cfg_samp_clk_timing(
                rate_hz, sample_mode=AcquisitionType.CONTINUOUS, samps_per_chan=buffer
            )
            task.in_stream.input_buf_size = buffer
            stream = settings.stream(roles, task.timing.samp_clk_rate, channels[0].ai_max)
            task.start()
        yield NidaqDetector(task, stream, settings)


def list_cards() -> dict[str, list[str]]:
    """The analogue inputs of each card in this computer, under a description of the card."""
    with _explained(NidaqSettings(channel="The card")):
        return {
            f"{device.name} ({device.product_type})": device.ai_physical_chans.channel_names
            for device in System.local().devices
        }


def _session(settings: NidaqSettings, stack: ExitStack) -> nidaqmx.GrpcSessionOptions | None:
    if not settings.grpc:
        return None
    import grpc

    channel = stack.enter_context(grpc.insecure_channel(settings.grpc, _GRPC_OPTIONS))
    return nidaqmx.GrpcSessionOptions(channel, "")


def _one_channel(name: str | None) -> str:
    if not name or not re.fullmatch(r"/?[^,:/]+/[^,:/]+", name):
        raise DeviceError(f'{name!r} is not one channel of a card: write it as "Dev1/ai0".')
    return name


def _terminal(
    wanted: Terminal | None, inputs: list[str], session: nidaqmx.GrpcSessionOptions | None
) -> Terminal:
    """One for all the inputs. Cards with a converter for each are differential only."""
    offered = {name: _terminals_of(name, session) for name in inputs}
    for terminal in [wanted] if wanted else _TERMINALS:
        if all(terminal in terminals for terminals in offered.values()):
            return terminal
    listed = "; ".join(f"{name} has {', '.join(has)}" for name, has in offered.items())
    lack = f'terminal = "{wanted}" is not' if wanted else "No terminal is"
    raise DeviceError(
        f"{lack} offered by every input in use ({listed}): under [detector], take `terminal` out "
        "or choose other inputs, and wire the signals to match."
    )


def _terminals_of(name: str, session: nidaqmx.GrpcSessionOptions | None) -> list[Terminal]:
    """A card that does not tell is taken to have them all, and will refuse what it lacks."""
    told = []
    with suppress(errors.Error):
        told = PhysicalChannel(name, grpc_options=session).ai_term_cfgs
    return [terminal for terminal, code in _TERMINALS.items() if code in told or not told]


def _top_rate_hz(task: nidaqmx.Task) -> float:
    """For each of the task's channels. A card that does not tell its limit will enforce it."""
    # The limit depends on the kind of timing, and cannot be read from a task that is too fast.
    task.timing.cfg_samp_clk_timing(_SLOW_RATE_HZ, sample_mode=AcquisitionType.CONTINUOUS)
    with suppress(errors.Error):
        return float(task.timing.samp_clk_max_rate or np.inf)
    return np.inf


def _release(task: nidaqmx.Task) -> None:
    """A card that has failed may fail to stop too, which must not hide the first error."""
    for step in (task.stop, task.close):
        with suppress(errors.Error):
            step()


@contextmanager
def _explained(settings: NidaqSettings) -> Iterator[None]:
    try:
        yield
    except (errors.DaqNotFoundError, errors.DaqNotSupportedError) as error:
        raise DeviceError(
            "NI's driver is not installed: install NI-DAQmx (Windows, or Linux for some cards), or "
            'reach the card through NI\'s device server with grpc = "host:port" under [detector].'
        ) from error
    except errors.RpcError as error:
        raise DeviceError(
            f"NI's device server at {settings.grpc} does not answer ({error.description}): check "
            "the address, that the server is running, and the firewall."
        ) from error
    except errors.Error as error:
        cause = _CAUSES.get(getattr(error, "error_code", 0), "failed: self-test it in NI MAX")
        said = " ".join(str(error).split())
        raise DeviceError(f"{settings.channel} {cause}. NI-DAQmx said: {said}") from error

"""Where on the screen a frame and the patch go."""

from cgi_drivers.protocols import Box, DeviceError
from cgi_drivers.settings import ScreenSettings


def place(shape: tuple[int, int], screen: Box, settings: ScreenSettings, *, patch: bool) -> Box:
    """The largest whole-number enlargement of an (H, W) frame, centred in the region.

    Its pixels come out square: each gets `pixel_aspect` times as many rows as columns.
    """
    region = Box(*settings.region) if settings.region else screen
    if region.left + region.width > screen.width or region.top + region.height > screen.height:
        raise DeviceError(
            f"The region {list(settings.region or ())} reaches beyond the screen, which is "
            f"{screen.width} wide and {screen.height} high: give [left, top, width, height]."
        )
    rows, columns = shape[0] * settings.pixel_aspect, shape[1]
    scale = min(region.height // rows, region.width // columns)
    if scale == 0:
        aspect = f" with pixel_aspect = {settings.pixel_aspect}" * (settings.pixel_aspect > 1)
        raise DeviceError(
            f"Patterns {shape[1]} wide and {shape[0]} high do not fit in {region.width} by "
            f"{region.height} screen pixels{aspect}: use a smaller size, or a larger region."
        )
    height, width = scale * rows, scale * columns
    left, top = (
        region.left + (region.width - width) // 2,
        region.top + (region.height - height) // 2,
    )
    if patch and max(left, top) < settings.patch_px:
        raise DeviceError(
            f"The patch of {settings.patch_px} pixels in the top left corner would lie on the "
            "patterns: set a region that leaves the corner free, or a smaller patch_px."
        )
    return Box(left, top, width, height)

"""What the denoiser learns from: freely licensed pictures that come with packages, and shapes.

None of the pictures is, or shares a source with, a benchmark scene. docs/model.md credits them.
"""

import string

import numpy as np
from matplotlib import cbook
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from skimage import data
from sklearn.datasets import load_sample_image

from cgi_rig.exchange.pictures import shrink

SIDE = 48
_FINE = 4  # shapes are drawn this much larger, for edges as soft as a camera's
# How often each picture is used: whole scenes more than textures.
_SCIKIT_IMAGE = {
    "coffee": 4, "rocket": 2, "cell": 1, "clock": 0.5, "text": 1, "horse": 0.5,
    "hubble_deep_field": 0.5, "brick": 0.5, "grass": 0.3, "gravel": 1,
}  # fmt: skip
_SHORT_SIDES = (56, 64, 80, 100, 128, 170, 230)


def photographs():
    """Each picture's colour channels at several sizes, and how often to use each."""
    pictures = [(getattr(data, name)(), weight) for name, weight in _SCIKIT_IMAGE.items()]
    pictures += [(load_sample_image("china.jpg"), 3), (load_sample_image("flower.jpg"), 3)]
    with cbook.get_sample_data("grace_hopper.jpg") as file:
        pictures.append((np.asarray(Image.open(file)), 4))
    images, weights = [], []
    for picture, weight in pictures:
        channels = Image.fromarray(picture).convert("RGB").split()
        for channel in channels:
            for angle in (0, 17, 38):
                turned = _turned(channel, angle)
                for side in _SHORT_SIDES:
                    images.append(shrink(turned, side) / 255)
                    weights.append(weight)
    return images, np.array(weights) / sum(weights)


def _turned(picture, angle):
    """Rotated, and cropped to where there is picture."""
    radians = np.radians(angle)
    side = min(picture.size) / (np.cos(radians) + np.sin(radians))
    left, top = ((length - side) / 2 for length in picture.size)
    turned = picture.rotate(angle, Image.Resampling.BICUBIC)
    return turned.crop((left, top, left + side, top + side)) if angle else picture


def crop(rng, images, weights):
    image = images[rng.choice(len(images), p=weights)]
    top, left = (rng.integers(length - SIDE + 1) for length in image.shape)
    return image[top : top + SIDE, left : left + SIDE]


def shapes(rng, texture):
    """Overlapping shapes: flat, shaded or textured; sharp or blurred; grey or binary."""
    side = SIDE * _FINE
    binary, flat = rng.random() < 0.2, rng.random() < 0.55
    picture = np.full((side, side), rng.random() * (not binary and rng.random() < 0.7), np.float32)
    ramp = np.linspace(-1, 1, side, dtype=np.float32)
    count = int(np.exp(rng.uniform(np.log(3), np.log(25 if binary else 90))))
    largest, alike = rng.uniform(0.1, 0.6) * side, rng.random() < 0.25
    kinds = rng.dirichlet(np.array([3, 1.5, 1, 0.7, 0.7, 0.4]) / 2)
    radii = largest * np.exp(-rng.uniform(0, 0.4 if alike else 2.8, count)) / (1 + alike)
    common = rng.random()
    for radius in np.sort(radii)[::-1]:
        mask = Image.new("L", (side, side))
        _draw(rng, ImageDraw.Draw(mask), rng.choice(6, p=kinds), max(radius, 3), side)
        level = common + 0.05 * rng.normal() if alike else rng.random()
        if binary:
            level = float(rng.random() < 0.8)
        elif not flat:
            mask = mask.filter(ImageFilter.GaussianBlur(rng.exponential(0.6) * _FINE))
            level = level + 0.2 * (rng.normal() * ramp + rng.normal() * ramp[:, None])
        picture += np.asarray(mask, np.float32) / 255 * (level - picture)
    picture = picture.reshape(SIDE, _FINE, SIDE, _FINE).mean(axis=(1, 3))
    if binary:
        return picture.round() if rng.random() < 0.5 else picture
    strength = 0 if flat and rng.random() < 0.6 else rng.exponential(0.15)
    return picture + strength * (texture - texture.mean()) * (0.3 + picture)


def _draw(rng, pen, kind, radius, side):
    centre, angle = rng.uniform(0, side, 2), rng.uniform(0, np.pi) * (rng.random() < 0.75)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    axes = radius * np.array([1, np.exp(-rng.exponential(0.4))])
    around = np.linspace(0, 2 * np.pi, 49)
    wobble = 1 + sum(
        rng.normal() * 0.2 / k * np.cos(k * around + rng.uniform(0, 7)) for k in range(2, 7)
    ) * (rng.random() < 0.4)
    oval = np.column_stack([np.cos(around), np.sin(around)]) * wobble[:, None]
    square = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    width = int(rng.uniform(0.5, 3.5) * _FINE)

    def placed(points):
        return [tuple(point) for point in points * axes @ turn + centre]

    if kind < 3:
        pen.polygon(placed([oval, square, rng.normal(size=(rng.integers(3, 6), 2))][kind]), 255)
    elif kind == 3:
        pen.line(placed(oval[: rng.choice([12, 24, 49, 49])]), 255, width, "curve")
    elif kind == 4:
        for bar in range(rng.choice([1, 1, 2, 3, 5])):
            across = 2 * bar * width / axes[1]
            pen.line(placed(np.array([[-1.5, across], [1.5, across]])), 255, width)
    else:
        letters = "".join(rng.choice(list(string.ascii_letters + string.digits), 4))
        font = ImageFont.load_default(max(2 * radius, 8 * _FINE))
        pen.text(tuple(centre), letters, 255, font, "mm", stroke_width=int(rng.integers(4)))


def training_set(rng, count):
    """(count, SIDE, SIDE) pictures, each stretched to a range of about 1."""
    images, weights = photographs()
    pictures = np.empty((count, SIDE, SIDE), np.float32)
    for picture in pictures:
        picture[:] = crop(rng, images, weights)
        draw = rng.random()
        if draw < 0.42:
            picture[:] = shapes(rng, picture)
        elif draw < 0.55:  # an object in front of another
            mask = np.clip(8 * (shapes(rng, 0 * picture) - 0.4), 0, 1)
            picture += mask * (crop(rng, images, weights) * (rng.random() < 0.7) - picture)
        else:
            picture **= np.exp(0.4 * rng.normal())
        picture /= max(np.ptp(picture), 0.4)
    return pictures

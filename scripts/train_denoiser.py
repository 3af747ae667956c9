"""Train the denoiser that ships with `learned`: python -m scripts.train_denoiser

It needs the `scripts` and `training` extras.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from scripts.training_pictures import training_set

WIDTHS = (32, 48, 64)
NOISE_RANGE = (0.008, 0.6)
BATCH = 16
PICTURES = 18_000
SHIPPED_PATH = Path(__file__).parents[1] / "cgi_rig/solvers/denoiser.onnx"


def convolution(inputs, outputs):
    return nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)


class Residual(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.first, self.second = convolution(width, width), convolution(width, width)
        self.second.weight.data *= 0.3

    def forward(self, features):
        return features + self.second(functional.relu(self.first(features)))


class Denoiser(nn.Module):
    """A small U-Net. It has no biases and sees no mean, so units and offsets cannot matter.

    It takes (batch, 1, H, W) images, with sides that are multiples of 8, and their noise levels.
    """

    def __init__(self):
        super().__init__()
        fine, middle, coarse = WIDTHS
        self.head = nn.Conv2d(1, fine, 6, stride=2, padding=2, bias=False)
        self.noise_head = convolution(1, fine)
        self.fine_in, self.middle_in = Residual(fine), Residual(middle)
        self.coarse = nn.Sequential(Residual(coarse), Residual(coarse))
        self.middle_out = Residual(middle)
        self.fine_out = nn.Sequential(Residual(fine), Residual(fine))
        steps = (fine, middle), (middle, coarse)
        self.down = nn.ModuleList(nn.Conv2d(a, b, 2, stride=2, bias=False) for a, b in steps)
        self.up = nn.ModuleList(nn.Conv2d(b, a, 1, bias=False) for a, b in steps)
        self.tail = convolution(fine, 4)
        self.tail.weight.data *= 0.3

    def forward(self, image, noise):
        local_mean = image
        for size, margin in (((1, 9), (0, 4)), ((9, 1), (4, 0))):
            local_mean = functional.avg_pool2d(local_mean, size, 1, margin, count_include_pad=False)
        noise_map = noise * torch.ones_like(image[..., ::2, ::2])
        fine = self.head(image - local_mean) + self.noise_head(noise_map)
        fine = self.fine_in(fine.contiguous(memory_format=torch.channels_last))
        middle = self.middle_in(self.down[0](fine))
        coarse = self.coarse(self.down[1](middle))
        middle = self.middle_out(
            middle + functional.interpolate(self.up[1](coarse), scale_factor=2)
        )
        fine = self.fine_out(fine + functional.interpolate(self.up[0](middle), scale_factor=2))
        return image - functional.pixel_shuffle(self.tail(fine), 2)


class Muon(torch.optim.Optimizer):
    """Momentum, made nearly orthogonal before each step, with every kernel as a matrix."""

    def __init__(self, parameters, lr):
        super().__init__(parameters, {"lr": lr})

    @torch.no_grad()
    def step(self):
        (group,) = self.param_groups
        for weight in group["params"]:
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            update = weight.grad.lerp(momentum.lerp_(weight.grad, 0.05), 0.95).flatten(1)
            update /= update.norm() + 1e-12
            for _ in range(4):  # Newton-Schulz, with Jordan's coefficients
                gram = update @ update.T
                update = 3.4445 * update + (2.0315 * gram @ gram - 4.775 * gram) @ update
            weight.mul_(1 - 0.02 * group["lr"]).sub_(update.view(weight.shape), alpha=group["lr"])


def batch(rng, pictures):
    clean = torch.from_numpy(pictures[rng.integers(len(pictures), size=BATCH), None])
    clean = clean.rot90(int(rng.integers(4)), (2, 3)) * rng.choice([-1, 1], p=[0.35, 0.65])
    clean = (clean.flip(3) if rng.random() < 0.5 else clean).contiguous()
    # Most of a solve is spent at middling noise, so that is drawn most.
    share = torch.from_numpy(rng.beta(1.6, 1.4, (BATCH, 1, 1, 1))).float()
    noise = NOISE_RANGE[0] * (NOISE_RANGE[1] / NOISE_RANGE[0]) ** share
    return clean, clean + noise * torch.randn_like(clean), noise


def train(steps, on_checkpoint):
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    pictures = training_set(rng, PICTURES)
    model = Denoiser().to(memory_format=torch.channels_last)
    ends = [model.head.weight, model.noise_head.weight, model.tail.weight]
    inner = [weight for weight in model.parameters() if all(weight is not end for end in ends)]
    optimisers = Muon(inner, lr=0.012), torch.optim.Adam(ends, lr=0.002, betas=(0.9, 0.99))
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(each, lambda step: min(step / 100, 1 - step / steps))
        for each in optimisers
    ]
    losses = []
    for step in range(1, steps + 1):
        clean, noisy, noise = batch(rng, pictures)
        errors = (model(noisy, noise) - clean).square().mean((1, 2, 3), keepdim=True)
        # The logarithm makes a decibel count the same on every picture.
        loss = (errors / noise.square() + 0.02).log().mean()
        model.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 2.0)
        for stepper in (*optimisers, *schedules):
            stepper.step()
        losses.append(loss.item())
        if step % 1000 == 0 or step == steps:
            print(f"step {step}: loss {np.mean(losses[-1000:]):.4f}", flush=True)
            on_checkpoint(model)


def export(model, path):
    sides = {0: "batch", 2: "height", 3: "width"}
    torch.onnx.export(
        model,
        (torch.zeros(1, 1, 64, 64), torch.ones(1, 1, 1, 1)),
        path,
        input_names=["image", "noise"],
        output_names=["denoised"],
        dynamic_axes={"image": sides, "noise": {0: "batch"}, "denoised": sides},
        opset_version=17,
        dynamo=False,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=25_000)
    parser.add_argument("--out", type=Path, default=SHIPPED_PATH)
    arguments = parser.parse_args()
    train(arguments.steps, lambda model: export(model, arguments.out))

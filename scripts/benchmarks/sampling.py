"""The Gibbs sampler: how few readings it needs, and its sweeps beside the same sweep in NumPy."""

import numpy as np
from polyagamma import random_polyagamma
from rich.table import Table
from scipy import linalg, special

import cgi_rig
from cgi_rig.solvers import checked_readings
from cgi_rig.solvers.checks.metrics import nmse
from cgi_rig.solvers.model.linear import measure_eigenvalues
from cgi_rig.solvers.model.problem import Problem
from cgi_rig.solvers.sampling.chain import Chain
from cgi_rig.solvers.sampling.design import design_for
from cgi_rig.solvers.sampling.supports import FIELD_MEAN, FIELD_STD, KernelField
from scripts.benchmarks.timing import timed
from tests.cases import CLUSTERS, built_in, gaussian_case

SCALE = 11.3  # the default at 32×32
TRIALS = 20


def plain_sweeps(design, sweeps, rng):
    """A Python loop over the pixels, and the field by a Cholesky factor of its whole precision."""
    places = np.indices(design.shape).reshape(2, -1).T
    kernel = np.exp(-np.sum((places[:, None] - places) ** 2, axis=2) / SCALE)
    prior = np.linalg.inv(FIELD_STD**2 * (kernel + 1e-6 * np.eye(len(kernel))))
    field, values = np.full(design.pixels, FIELD_MEAN), np.zeros(design.pixels)
    prior_pull, residual = prior @ field, design.data.copy()
    mean, spread, noise = 1.0, 0.01, 0.1 * design.power

    def sweep():
        nonlocal field, mean, spread, noise, residual
        variances = 1 / (design.powers / noise + 1 / spread)
        chances, normals = rng.random(design.pixels), rng.standard_normal(design.pixels)
        for i, column in enumerate(design.columns[: design.pixels]):
            match = column @ residual + design.powers[i] * values[i]
            centre = variances[i] * (match / noise + mean / spread)
            gain = np.log(variances[i] / spread) + centre**2 / variances[i] - mean**2 / spread
            on = chances[i] < special.expit(field[i] + gain / 2)
            value = centre + np.sqrt(variances[i]) * normals[i] if on else 0.0
            if value != values[i]:
                residual += np.float32(values[i] - value) * column
                values[i] = value
        lit = values[values != 0]
        mean = lit.mean() + np.sqrt(spread / len(lit)) * rng.standard_normal()
        spread = np.sum((lit - mean) ** 2) / rng.chisquare(len(lit))
        noise = residual @ residual / rng.chisquare(design.size)
        weights = random_polyagamma(1, field, random_state=rng)
        upper = linalg.cholesky(prior + np.diag(weights), check_finite=False)
        pull = linalg.solve_triangular(upper, (values != 0) - 0.5 + prior_pull, trans="T")
        field = linalg.solve_triangular(upper, pull + rng.standard_normal(design.pixels))

    return sweeps / timed(lambda: [sweep() for _ in range(sweeps)])[1]


def sweeps(_):
    case = gaussian_case(built_in("letter", (32, 32)).round(), 300, snr_db=20)
    problem, rng = Problem(checked_readings(case.patterns, case.buckets)), np.random.default_rng(0)
    design = design_for(problem, measure_eigenvalues(problem))
    chain = Chain(design, KernelField(design.shape, SCALE), rng)
    chain.sweep(0.0)
    slow = plain_sweeps(design, 100, rng)
    fast = 5000 / timed(lambda: [chain.sweep(0.0) for _ in range(5000)])[1]
    table = Table("gibbs", "NumPy", "Speed", title="Sweeps a second, 32×32, 300 readings")
    table.add_row(f"{fast:.0f}", f"{slow:.0f}", f"{fast / slow:.0f}×")
    return table


def clusters(_):
    def recovered(shape, count, uneven, seed):
        truth = shape * np.random.default_rng(seed).uniform(0.3, 1.5, shape.shape) ** uneven
        case = gaussian_case(truth, count, seed)
        return nmse(cgi_rig.reconstruct(case.patterns, case.buckets, "gibbs").image, truth) < 0.005

    table = Table("Readings", *CLUSTERS, title=f"Recovered by gibbs, of {TRIALS} trials")
    for count, uneven in (36, False), (48, False), (60, True), (90, True):
        found = [
            sum(recovered(shape, count, uneven, seed) for seed in range(100, 100 + TRIALS))
            for shape in CLUSTERS.values()
        ]
        table.add_row(f"{count}{', uneven' * uneven}", *map(str, found))
    return table


SECTIONS = sweeps, clusters

import numpy as np
import pytest

from cgi_rig.solvers import checked_readings
from cgi_rig.solvers.model.linear import correct, measure_eigenvalues
from cgi_rig.solvers.model.problem import Problem
from tests.cases import built_in, measure


def problem_and_matrix(family, count):
    case = measure(built_in("letter", (32, 32)), family, count, 30)
    problem = Problem(checked_readings(case.patterns, case.buckets))
    return problem, problem.project(case.patterns.reshape(count, -1).astype(float))


@pytest.mark.parametrize(
    ("family", "count"), [("random", 400), ("random", 1500), ("speckle", 500), ("walsh", 300)]
)
def test_the_probed_spectrum_counts_degrees_of_freedom_as_the_true_one_does(family, count):
    problem, matrix = problem_and_matrix(family, count)
    values, eigenvalues = np.linalg.svd(matrix, compute_uv=False) ** 2, measure_eigenvalues(problem)
    for ridge in values.max() * np.array([0.003, 0.1, 1]):
        assert eigenvalues.fitted(ridge) == pytest.approx(
            np.sum(values / (values + ridge)), rel=0.15
        )
    assert eigenvalues.flat == (family == "walsh")


def test_repeated_corrections_reach_the_ridge_solution():
    problem, matrix = problem_and_matrix("random", 400)
    correction = start = np.zeros(1024)
    for _ in range(12):
        correction, residual = correct(problem, start, 5.0, correction)
    exact = np.linalg.solve(matrix.T @ matrix + 5 * np.eye(1024), matrix.T @ problem.data)
    assert np.allclose(correction, exact, atol=1e-4)
    assert np.allclose(residual, problem.data - matrix @ correction)

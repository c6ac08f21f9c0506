"""The finish: L-BFGS to the one optimum, wherever racing threads left the weights."""

import numpy as np
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

from fact_filter.refinement.problem import Problem

# On the gradient, in units of each weight's own statistical uncertainty.
TOLERANCE = 1e-4
MAX_ITERATIONS = 2000


def finish(problem: Problem, start: np.ndarray, threads: int = 1) -> np.ndarray:
    # Crowded and rare leaves differ in curvature by orders of magnitude; scale that away.
    scale = 1 / np.sqrt(problem.curvatures(start, threads) + 1e-3)

    def objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = problem.loss_and_gradient(scaled * scale, threads)
        return loss, gradient * scale

    # A longer memory saves a third of the iterations, and pays where rows outweigh weights.
    memory = 30 if problem.leaves.size > 100 * problem.n_weights else 10
    options = {"gtol": TOLERANCE, "ftol": 0, "maxiter": MAX_ITERATIONS, "maxcor": memory}
    # BLAS threads would spin beside ours, and change the last bits of sums.
    with threadpool_limits(1, "blas"):
        result = minimize(objective, start / scale, jac=True, method="L-BFGS-B", options=options)
    if not np.abs(result.jac).max() <= 100 * TOLERANCE:
        raise ValueError(f"refinement did not converge; try a penalty above {problem.penalty:g}")
    return result.x * scale

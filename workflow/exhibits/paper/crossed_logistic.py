"""Logistic models with crossed person and item effects in two groups, by Laplace's approximation.

    logit P = γ₀ + γ₁T + σ·e_p + (a_i + z_i·T),    (a_i, z_i) = L·v_i,    e and v standard normal

The Constant model has no z. The deviance is −2 log p(y | û) + ‖û‖² + log det H at the mode û of the
effects, as in lme4 (Bates, Mächler, Bolker and Walker, 2015, J. Stat. Softw. 67(1)).

Persons of one group and one total score share their mode, so arrays run over (group, total, item).
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize
from scipy.special import expit

MODE_TOLERANCE = 1e-7


class Fit(NamedTuple):
    effect: float
    se: float
    deviance: float
    parameters: np.ndarray
    """γ₀, γ₁, σ, and L by rows. The signs of σ and of L's columns mean nothing."""


class Laplace:
    """The deviance and its gradient. Each search for the mode starts from the last one."""

    def __init__(self, responses, treated):
        n_items = responses.shape[1]
        totals = responses.sum(axis=1)
        groups = np.array([~treated, treated])
        self.n = np.array(
            [np.bincount(totals[members], minlength=n_items + 1) for members in groups], float
        )
        self.totals = np.arange(n_items + 1.0)
        self.correct_counts = groups.astype(float) @ responses
        self.e = np.zeros_like(self.n)
        self.v = np.zeros((2, n_items))

    def __call__(self, parameters):
        step_e, step_v = self._find_mode(parameters)
        n, w, sigma, loadings = self.n, self.w, self.sigma, self.loadings
        deviance = 2 * self.penalised + np.vdot(n, np.log(self.d))
        deviance += 2 * np.log(self.root.diagonal()).sum()

        # Posterior covariances: of v, of each group's item effects, and of e with those.
        v_covariance = self._invert_hessian()
        item_covariance = (self.pairs @ v_covariance).reshape(self.m.shape)
        cross_covariance = self.f @ item_covariance
        e_variance = 1 / self.d + (cross_covariance * self.f).sum(axis=2)
        logit_e_covariance = sigma * e_variance[..., None] - cross_covariance
        logit_variance = (
            sigma * (logit_e_covariance - cross_covariance)
            + item_covariance.diagonal(axis1=1, axis2=2)[:, None]
        )

        # The weights depend on the parameters through the mode. One adjoint solve gives that term.
        logit_gradient = logit_variance * w * (1 - 2 * self.p)
        log_det_by_e = sigma * logit_gradient.sum(axis=2)
        log_det_by_v = loadings.T @ _sum_over_persons(n, logit_gradient)
        adjoint_e, adjoint_v = self._solve_hessian(log_det_by_e, log_det_by_v)
        # log det H has a nonzero gradient at the mode, so correct for the remaining Newton step.
        deviance -= np.vdot(n * log_det_by_e, step_e) + np.vdot(log_det_by_v, step_v)
        logit_gradient -= w * (sigma * adjoint_e[..., None] + (loadings @ adjoint_v)[:, None])
        persons = n * (logit_gradient.sum(axis=2) + 2 * self.person_residuals)
        items = _sum_over_persons(n, logit_gradient) + 2 * self.item_residuals
        sigma_gradient = np.vdot(persons, self.e) - np.vdot(n * self.person_residuals, adjoint_e)
        sigma_gradient += 2 * np.vdot(n, (w * logit_e_covariance).sum(axis=2))
        traces = (self.m.reshape(2, -1) @ v_covariance.T).reshape(2, len(adjoint_v), -1)
        loadings_gradient = items @ self.v[: len(adjoint_v)].T - self.item_residuals @ adjoint_v.T
        loadings_gradient += 2 * (traces @ loadings[..., None])[..., 0]
        mean_gradient = persons.sum(axis=1)
        gradient = [
            mean_gradient.sum(),
            mean_gradient[1],
            sigma_gradient,
            loadings_gradient[:, 0].sum(),
        ]
        return deviance, np.array([*gradient, *loadings_gradient[1][: len(parameters) - 4]])

    def compute_effect_se(self):
        """Return the SE of γ₁ at the last parameters, taking the variances as known."""
        sums = self.m.sum(axis=2)
        cross_information = (self.loadings[..., None] * sums[:, None]).reshape(2, -1)
        information = (
            np.diag(sums.sum(axis=1))
            - cross_information @ lapack.dpotrs(self.root, cross_information.T)[0]
        )
        contrast = np.array([-1.0, 1.0])
        return float(np.sqrt(contrast @ np.linalg.solve(information, contrast)))

    def _find_mode(self, parameters):
        """Find the effects' mode by Newton's method, and return the last, unapplied step."""
        intercept, effect, self.sigma, item_sd, *varying = parameters
        self.means = np.array([[intercept], [intercept + effect]])
        loadings = (
            [[item_sd, 0], [item_sd + varying[0], varying[1]]] if varying else [[item_sd]] * 2
        )
        self.loadings = np.array(loadings)
        self.pairs = (self.loadings[:, :, None] * self.loadings[:, None]).reshape(2, -1)
        v = self.v[: self.loadings.shape[1]]
        self._evaluate_objective(self.e, v)
        for _ in range(200):
            self._factorise_hessian()
            e_gradient = self.sigma * self.person_residuals + self.e
            step_e, step_v = self._solve_hessian(
                e_gradient, self.loadings.T @ self.item_residuals + v
            )
            step_e *= self.n > 0  # The line search cannot damp an unobserved total's step.
            if max(np.abs(step_e).max(), np.abs(step_v).max()) < MODE_TOLERANCE:
                return step_e, step_v
            previous_objective = self.penalised
            while self._evaluate_objective(self.e - step_e, v - step_v) > previous_objective + 1e-9:
                step_e, step_v = step_e / 2, step_v / 2
            self.e -= step_e
            v -= step_v
        raise ArithmeticError("the mode of the effects was not found")

    def _evaluate_objective(self, e, v):
        """Return half the penalised deviance."""
        persons = self.means + self.sigma * e
        items = self.loadings @ v
        self.logits = persons[..., None] + items[:, None]
        softplus = np.maximum(self.logits, 0) + np.log1p(np.exp(-np.abs(self.logits)))
        self.penalised = np.vdot(self.n, softplus.sum(axis=2) - self.totals * persons + e * e / 2)
        self.penalised += np.vdot(v, v) / 2 - np.vdot(self.correct_counts, items)
        return self.penalised

    def _factorise_hessian(self):
        """H is `d` for persons. Eliminating them leaves `m` for each group's item effects."""
        n = self.n
        n_items = self.correct_counts.shape[1]
        size = self.loadings.shape[1]
        self.p = p = expit(self.logits)
        self.w = w = p * (1 - p)
        self.person_residuals = p.sum(axis=2) - self.totals
        self.item_residuals = _sum_over_persons(n, p) - self.correct_counts
        self.d = 1 + self.sigma**2 * w.sum(axis=2)
        self.f = (self.sigma / self.d)[..., None] * w
        self.nw = n[..., None] * w
        self.m = self.nw.transpose(0, 2, 1) @ self.f * -self.sigma
        self.m.reshape(2, -1)[:, :: n_items + 1] += self.nw.sum(axis=1)
        blocks = (self.pairs.T @ self.m.reshape(2, -1)).reshape(size, size, n_items, n_items)
        schur = blocks.transpose(0, 2, 1, 3).reshape(size * n_items, -1)
        schur.flat[:: len(schur) + 1] += 1
        self.root = lapack.dpotrf(schur)[0]

    def _solve_hessian(self, rhs_e, rhs_v):
        """Return H⁻¹ times (`rhs_e`, `rhs_v`). `rhs_e` has one entry for each group and total."""
        reduced = rhs_v - self.loadings.T @ _sum_over_persons(self.n * rhs_e, self.f)
        v = lapack.dpotrs(self.root, reduced.ravel())[0].reshape(reduced.shape)
        return rhs_e / self.d - (self.f @ (self.loadings @ v)[..., None])[..., 0], v

    def _invert_hessian(self):
        """The covariance of v, with a row for each pair of its components."""
        n_items = self.correct_counts.shape[1]
        size = self.loadings.shape[1]
        inverse_root = lapack.dtrtri(self.root)[0]
        blocks = (inverse_root @ inverse_root.T).reshape(size, n_items, size, n_items)
        return blocks.transpose(0, 2, 1, 3).reshape(size * size, -1)


def _sum_over_persons(weights, values):
    return (weights[:, None] @ values)[:, 0]


def fit_both_models(responses, treated):
    """Return the Constant and the Varying model's fits to complete responses of 0 and 1."""
    laplace = Laplace(responses, treated)
    start, errors = _compute_starting_values(laplace)
    constant = _maximise_likelihood(laplace, start, errors[:4])
    # At 0 the gradient in L's last entry vanishes, so the search starts off the boundary.
    start = np.array([*constant.parameters, 0.0, 4 * errors[5]])
    return constant, _maximise_likelihood(laplace, start, errors)


def _maximise_likelihood(laplace, start, errors):
    """Optimise in units of the approximate SEs `errors`, where the Hessian is near identity."""

    def evaluate_scaled(x):
        deviance, gradient = laplace(start + errors * x)
        return deviance / 2, errors * gradient / 2

    options = {"gtol": 1e-3, "ftol": 0, "maxcor": 20}
    result = minimize(
        evaluate_scaled, np.zeros(len(start)), jac=True, method="L-BFGS-B", options=options
    )
    if np.abs(result.jac).max() > 1e-2:
        raise ArithmeticError(f"the search stalled: {result.message}")
    parameters = start + errors * result.x
    deviance, _ = laplace(parameters)
    return Fit(parameters[1], laplace.compute_effect_se(), deviance, parameters)


def _compute_starting_values(laplace):
    """Starting values and standard errors from the margins' logits. The modes start there too."""
    n = laplace.n
    n_items = laplace.correct_counts.shape[1]
    n_persons, size = n.sum(), n.sum(axis=1)
    share = (laplace.correct_counts.sum(axis=0) + 0.5) / (n_persons + 1)
    items = np.log(share / (1 - share))
    persons = np.log((laplace.totals + 0.5) / (n_items - laplace.totals + 0.5))
    means = n @ persons / size
    error_variance = 1 / (share * (1 - share)).sum()
    variance = np.vdot(n, (persons - means[:, None]) ** 2) / n_persons * (1 + items.var() / 3)
    sigma = np.sqrt(max(variance - error_variance, 0.05))
    scale_factor = np.sqrt(1 + sigma**2 / 2.9)
    item_sd = max(scale_factor * items.std(), 0.1)
    intercept = scale_factor * items.mean()
    laplace.e[:] = (persons - means[:, None]) * sigma / max(variance, 0.05)
    laplace.v[0] = (scale_factor * items - intercept) / item_sd
    person_variance = sigma**2 + error_variance * scale_factor
    item_variance = error_variance * scale_factor * n_items * (1 / size).sum()
    variances = [
        item_sd**2 / n_items + person_variance / n_persons,
        person_variance * (1 / size).sum(),
        person_variance**2 / (2 * n_persons * sigma**2),
        item_sd**2 / (2 * n_items),
        *[1.5 * item_variance / n_items] * 2,
    ]
    effect = means[1] - means[0]
    return np.array([intercept - effect * size[1] / n_persons, effect, sigma, item_sd]), np.sqrt(
        variances
    )

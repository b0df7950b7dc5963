"""Special functions over their whole range, against SciPy in float64; and what fails the run."""

import numpy as np
import pytest

import tenon
from support import refusal

torch = pytest.importorskip("torch")
scipy = pytest.importorskip("scipy.special")
from torch_cases import Function  # noqa: E402

pytestmark = pytest.mark.frameworks
special = torch.special
POSITIVE = np.geomspace(1e-9, 600, 400)
BOTH = np.concatenate([POSITIVE, -POSITIVE])
SMALL = np.concatenate([np.geomspace(1e-300, 0.5, 400), 1 - np.geomspace(1e-15, 0.5, 400)])

# Tenon's function, the oracle and the points. Those that oscillate are judged against their amplitude.
FUNCTIONS = {
    "digamma": (special.digamma, scipy.digamma, BOTH[:-1]),
    "polygamma": (lambda x: special.polygamma(3, x), lambda x: scipy.polygamma(3, x), POSITIVE),
    "zeta": (lambda x: special.zeta(x + 1.5, 0.3), lambda x: scipy.zeta(x + 1.5, 0.3), POSITIVE[:-9]),
    "lower_gamma": (lambda x: torch.igamma(x.flip(0) + 2, x), lambda x: scipy.gammainc(x[::-1] + 2, x), POSITIVE),
    "upper_gamma": (lambda x: torch.igammac(x * 0.9 + 0.1, x), lambda x: scipy.gammaincc(x * 0.9 + 0.1, x), POSITIVE),
    "erfc": (special.erfc, scipy.erfc, BOTH),
    "erfcx": (special.erfcx, scipy.erfcx, BOTH),
    "erfinv": (special.erfinv, scipy.erfinv, SMALL),
    "ndtri": (special.ndtri, scipy.ndtri, SMALL),
    "i0": (special.i0, scipy.i0, BOTH),
    "i1e": (special.i1e, scipy.i1e, BOTH),
    "k0": (special.modified_bessel_k0, scipy.k0, POSITIVE),
    "k1e": (special.scaled_modified_bessel_k1, scipy.k1e, POSITIVE),
    "legendre": (lambda x: special.legendre_polynomial_p(x, 7), lambda x: scipy.eval_legendre(7, x), POSITIVE[200:]),
}
OSCILLATING = {
    "j0": (special.bessel_j0, scipy.j0, BOTH),
    "j1": (special.bessel_j1, scipy.j1, BOTH),
    "y0": (special.bessel_y0, scipy.y0, POSITIVE),
    "y1": (special.bessel_y1, scipy.y1, POSITIVE),
    "airy": (special.airy_ai, lambda x: scipy.airy(x)[0], BOTH),
}


def test_special_functions():
    cases = FUNCTIONS | OSCILLATING
    module = Function(lambda _, xs: [case[0](x) for case, x in zip(cases.values(), xs, strict=True)])
    points = [case[2] for case in cases.values()]
    results = tenon.compile(module, example_inputs=(points,), opt_level=0)(*points)
    for (name, (_, oracle, x)), actual in zip(cases.items(), results, strict=True):
        np.testing.assert_allclose(actual, oracle(x), 1e-10, 1e-11 if name in OSCILLATING else 1e-300, err_msg=name)


def test_a_singular_matrix_fails_the_run():
    model = tenon.compile(Function(lambda _, x: torch.linalg.inv(x)), example_inputs=torch.eye(2), opt_level=0)
    error = refusal(model, np.ones((2, 2), np.float32))
    assert error.code == "invalid-value" and "singular" in error.message


def test_random_numbers_have_their_distributions():
    def draw(_, weights):
        many = torch.empty(20000)
        return (
            many.clone().uniform_(2, 5),
            torch.normal(many.fill_(3), 2.0),
            torch.randint(-2, 3, (20000,)),
            torch.multinomial(weights, 20000, replacement=True),
            torch.multinomial(weights.expand(20000, 4), 2)[:, 0],
        )

    weights = np.array([1, 0, 3, 4], np.float32)
    uniform, normal, integers, *classes = tenon.compile(Function(draw), example_inputs=weights, opt_level=0)(weights)
    np.testing.assert_allclose([uniform.min(), uniform.max(), normal.mean(), normal.std()], [2, 5, 3, 2], atol=0.07)
    np.testing.assert_allclose(np.bincount(integers + 2) / 20000, [0.2] * 5, atol=0.02)
    for chosen in classes:
        np.testing.assert_allclose(np.bincount(chosen) / 20000, weights / 8, atol=0.02)

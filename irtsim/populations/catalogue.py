"""The named latent shapes. To add one, give it a class here and a line in `SHAPES`."""

from abc import abstractmethod
from typing import Annotated, ClassVar

from pydantic import Field

from irtsim.options import Options, Positive, Proportion, Real
from irtsim.populations.shapes import Gamma, NormalMixture, Shape, StudentT, Uniform

_ShapeParameter = Annotated[Real, Field(ge=0.01, le=1e6)]


class ShapeParams(Options):
    """A shape's parameters, with their defaults and limits."""

    label: ClassVar[str] = ""
    """Its name in figures and tables. By default, its key in `SHAPES`."""
    prose: ClassVar[str] = ""
    """Its name in the Methods, followed in brackets by the distribution of z."""

    @abstractmethod
    def build(self) -> Shape: ...

    def describe_shape(self) -> str:
        return self.prose.format_map(dict(self)) or type(self).__name__.lower()


def _build_unit_mixture(weights: list[float], means: list[float]) -> Shape:
    """Return a mixture of normals with a common SD, chosen so that the total variance is 1."""
    component_variance = 1 - sum(
        weight * mean**2 for weight, mean in zip(weights, means, strict=True)
    )
    if component_variance <= 0:
        raise ValueError(
            f"the modes are too far apart: alone they have variance {1 - component_variance:.3g}"
        )
    return NormalMixture(weights, means, [component_variance**0.5] * len(means))


def _build_heaped_mixture(weight: float, mean: float) -> Shape:
    """Return a two-component mixture with mean 0 and variance 1, given its first component."""
    return _build_unit_mixture([weight, 1 - weight], [mean, -weight * mean / (1 - weight)])


class Normal(ShapeParams):
    label = "normal"
    prose = "normal"

    def build(self) -> Shape:
        return _build_unit_mixture([1.0], [0.0])


class Bimodal(ShapeParams):
    label = "bimodal"
    prose = "bimodal (two equal normal components at ±{delta:g})"

    delta: Proportion = 0.8

    def build(self) -> Shape:
        return _build_unit_mixture([0.5, 0.5], [-self.delta, self.delta])


class Trimodal(ShapeParams):
    label = "trimodal"
    prose = "trimodal (normal components at 0 and ±{m:g}, the middle one of weight {w0:.3g})"

    m: Positive = 1.2
    w0: Proportion = 1 / 3

    def build(self) -> Shape:
        side = (1 - self.w0) / 2
        return _build_unit_mixture([side, self.w0, side], [-self.m, 0.0, self.m])


class Multimodal(ShapeParams):
    label = "multimodal"
    prose = "multimodal (normal components at ±{m1:g}, of weight {w_inner:g} each, and ±{m2:g})"

    m1: Positive = 0.5
    m2: Positive = 1.3
    w_inner: Annotated[Real, Field(ge=0, le=0.5)] = 0.3

    def build(self) -> Shape:
        inner, outer = self.w_inner, 0.5 - self.w_inner
        return _build_unit_mixture(
            [outer, inner, inner, outer], [-self.m2, -self.m1, self.m1, self.m2]
        )


class SkewPos(ShapeParams):
    label = "right-skewed"
    prose = "right-skewed (gamma with shape {k:g})"

    k: _ShapeParameter = 4.0

    def build(self) -> Shape:
        return Gamma(self.k, +1)


class SkewNeg(ShapeParams):
    label = "left-skewed"
    prose = "left-skewed (reflected gamma with shape {k:g})"

    k: _ShapeParameter = 4.0

    def build(self) -> Shape:
        return Gamma(self.k, -1)


class HeavyTail(ShapeParams):
    label = "heavy-tailed"
    prose = "heavy-tailed (t on {df:g} degrees of freedom)"

    df: Annotated[_ShapeParameter, Field(gt=2)] = 5.0

    def build(self) -> Shape:
        return StudentT(self.df)


class LightTail(ShapeParams):
    label = "light-tailed"
    prose = "light-tailed (four equal normal components of SD 0.25, at ±0.43 and ±1.3)"

    def build(self) -> Shape:
        return NormalMixture([0.25] * 4, [-1.3, -0.43, 0.43, 1.3], [0.25] * 4)


class Flat(ShapeParams):
    label = "uniform"
    prose = "uniform"

    def build(self) -> Shape:
        return Uniform()


class Floor(ShapeParams):
    label = "heaped low"
    prose = "heaped low (two normal components, one of weight {w_floor:g} at {m_floor:g})"

    w_floor: Proportion = 0.3
    m_floor: Real = -1.5

    def build(self) -> Shape:
        return _build_heaped_mixture(self.w_floor, self.m_floor)


class Ceiling(ShapeParams):
    label = "heaped high"
    prose = "heaped high (two normal components, one of weight {w_ceil:g} at {m_ceil:g})"

    w_ceil: Proportion = 0.3
    m_ceil: Real = 1.5

    def build(self) -> Shape:
        return _build_heaped_mixture(self.w_ceil, self.m_ceil)


class Custom(ShapeParams):
    label = "a normal mixture"
    prose = "a normal mixture (weights {weights}, means {means} and SDs {sds})"

    weights: Annotated[tuple[Annotated[Real, Field(ge=0)], ...], Field(max_length=1_000)]
    means: tuple[Real, ...]
    sds: tuple[Positive, ...]
    standardize_custom: bool = True

    def build(self) -> Shape:
        if not len(self.weights) == len(self.means) == len(self.sds):
            raise ValueError("weights, means and sds must be equally long")
        if abs(sum(self.weights) - 1) > 1e-10:
            raise ValueError(f"weights must sum to 1, not {sum(self.weights):.12g}")
        mixture = NormalMixture(self.weights, self.means, self.sds)
        return mixture.standardised() if self.standardize_custom else mixture


SHAPES: dict[str, type[ShapeParams]] = {
    "normal": Normal,
    "bimodal": Bimodal,
    "trimodal": Trimodal,
    "multimodal": Multimodal,
    "skew_pos": SkewPos,
    "skew_neg": SkewNeg,
    "heavy_tail": HeavyTail,
    "light_tail": LightTail,
    "uniform": Flat,
    "floor": Floor,
    "ceiling": Ceiling,
    "custom": Custom,
}

"""The report's Methods: paragraphs that can go into a paper as they are."""

from irtsim.study.report.methods.design import describe_factors, describe_sampling_unit
from irtsim.study.report.methods.section import build_methods_section

__all__ = ["build_methods_section", "describe_factors", "describe_sampling_unit"]

"""The publications and abbreviations that a report's Methods can use."""

from collections.abc import Iterable
from typing import NamedTuple


class Reference(NamedTuple):
    """A publication. `surnames` is for a citation in text, and `entry` for the reference list."""

    surnames: str
    year: int
    entry: str


class Term(NamedTuple):
    """An abbreviation or a symbol, with what it stands for."""

    abbreviation: str
    meaning: str
    reference: Reference | None = None


class Citations:
    """Formats citations and abbreviations for one text. Call it in reading order."""

    def __init__(self) -> None:
        self._references: set[Reference] = set()
        self._defined: set[Term] = set()

    def cite(self, reference: Reference) -> str:
        """Return a citation to put in brackets, such as "Warm, 1989"."""
        self._references.add(reference)
        return f"{reference.surnames}, {reference.year}"

    def cite_in_text(self, reference: Reference) -> str:
        """Return a citation that is part of a sentence, such as "Warm (1989)"."""
        self._references.add(reference)
        return f"{reference.surnames} ({reference.year})"

    def abbreviate(self, term: Term) -> str:
        """Return the term spelt out and cited on its first use, and abbreviated after that."""
        if term in self._defined:
            return term.abbreviation
        self._defined.add(term)
        citation = f"; {self.cite(term.reference)}" if term.reference else ""
        return f"{term.meaning} ({term.abbreviation}{citation})"

    def define(self, terms: Iterable[Term]) -> list[str]:
        """Return a sentence that defines those of `terms` that are new, or none if none is."""
        clauses = []
        for term in terms:
            if term not in self._defined:
                self._defined.add(term)
                citation = f" ({self.cite(term.reference)})" if term.reference else ""
                clauses.append(f"{term.abbreviation} stands for {term.meaning}{citation}")
        return [f"Here {'; '.join(clauses)}."] if clauses else []

    def list_references(self) -> list[str]:
        """Return the entries of all that was cited, in alphabetical order."""
        return sorted(reference.entry for reference in self._references)


AKAIKE_1974 = Reference(
    "Akaike",
    1974,
    "Akaike, H. (1974). A new look at the statistical model identification. IEEE Transactions on "
    "Automatic Control, 19, 716–723.",
)
ANDRICH_1978 = Reference(
    "Andrich",
    1978,
    "Andrich, D. (1978). A rating formulation for ordered response categories. Psychometrika, 43, "
    "561–573.",
)
BARTON_LORD_1981 = Reference(
    "Barton and Lord",
    1981,
    "Barton, M. A., and Lord, F. M. (1981). An upper asymptote for the three-parameter logistic "
    "item-response model (Research Report RR-81-20). Educational Testing Service.",
)
BENJAMINI_1995 = Reference(
    "Benjamini and Hochberg",
    1995,
    "Benjamini, Y., and Hochberg, Y. (1995). Controlling the false discovery rate: A practical and "
    "powerful approach to multiple testing. Journal of the Royal Statistical Society B, 57, "
    "289–300.",
)
BIRNBAUM_1968 = Reference(
    "Birnbaum",
    1968,
    "Birnbaum, A. (1968). Some latent trait models and their use in inferring an examinee's "
    "ability. In F. M. Lord and M. R. Novick, Statistical theories of mental test scores "
    "(pp. 397–479). Addison-Wesley.",
)
BOCK_AITKIN_1981 = Reference(
    "Bock and Aitkin",
    1981,
    "Bock, R. D., and Aitkin, M. (1981). Marginal maximum likelihood estimation of item "
    "parameters: Application of an EM algorithm. Psychometrika, 46, 443–459.",
)
BOCK_MISLEVY_1982 = Reference(
    "Bock and Mislevy",
    1982,
    "Bock, R. D., and Mislevy, R. J. (1982). Adaptive EAP estimation of ability in a "
    "microcomputer environment. Applied Psychological Measurement, 6, 431–444.",
)
BOCK_ZIMOWSKI_1997 = Reference(
    "Bock and Zimowski",
    1997,
    "Bock, R. D., and Zimowski, M. F. (1997). Multiple group IRT. In W. J. van der Linden and "
    "R. K. Hambleton (Eds.), Handbook of modern item response theory (pp. 433–448). Springer.",
)
CRONBACH_1951 = Reference(
    "Cronbach",
    1951,
    "Cronbach, L. J. (1951). Coefficient alpha and the internal structure of tests. "
    "Psychometrika, 16, 297–334.",
)
FRENCH_MILLER_1996 = Reference(
    "French and Miller",
    1996,
    "French, A. W., and Miller, T. R. (1996). Logistic regression and its use in detecting "
    "differential item functioning in polytomous items. Journal of Educational Measurement, 33, "
    "315–332.",
)
HOLLAND_THAYER_1988 = Reference(
    "Holland and Thayer",
    1988,
    "Holland, P. W., and Thayer, D. T. (1988). Differential item performance and the "
    "Mantel-Haenszel procedure. In H. Wainer and H. I. Braun (Eds.), Test validity (pp. 129–145). "
    "Erlbaum.",
)
HOLM_1979 = Reference(
    "Holm",
    1979,
    "Holm, S. (1979). A simple sequentially rejective multiple test procedure. Scandinavian "
    "Journal of Statistics, 6, 65–70.",
)
KIM_2006 = Reference(
    "Kim",
    2006,
    "Kim, S. (2006). A comparative study of IRT fixed parameter calibration methods. Journal of "
    "Educational Measurement, 43, 355–381.",
)
LEE_2026 = Reference(
    "Lee",
    2026,
    "Lee, J. (2026). Reliability-targeted simulation of item response data: Solving the inverse "
    "design problem. arXiv:2512.16012.",
)
MANTEL_1963 = Reference(
    "Mantel",
    1963,
    "Mantel, N. (1963). Chi-square tests with one degree of freedom: Extensions of the "
    "Mantel-Haenszel procedure. Journal of the American Statistical Association, 58, 690–700.",
)
MASTERS_1982 = Reference(
    "Masters",
    1982,
    "Masters, G. N. (1982). A Rasch model for partial credit scoring. Psychometrika, 47, 149–174.",
)
MISLEVY_1985 = Reference(
    "Mislevy",
    1985,
    "Mislevy, R. J. (1985). Estimation of latent group effects. Journal of the American "
    "Statistical Association, 80, 993–997.",
)
MORRIS_2019 = Reference(
    "Morris, White and Crowther",
    2019,
    "Morris, T. P., White, I. R., and Crowther, M. J. (2019). Using simulation studies to "
    "evaluate statistical methods. Statistics in Medicine, 38, 2074–2102.",
)
MURAKI_1992 = Reference(
    "Muraki",
    1992,
    "Muraki, E. (1992). A generalized partial credit model: Application of an EM algorithm. "
    "Applied Psychological Measurement, 16, 159–176.",
)
RASCH_1960 = Reference(
    "Rasch",
    1960,
    "Rasch, G. (1960). Probabilistic models for some intelligence and attainment tests. Danish "
    "Institute for Educational Research.",
)
ROBINS_1986 = Reference(
    "Robins, Breslow and Greenland",
    1986,
    "Robins, J., Breslow, N., and Greenland, S. (1986). Estimators of the Mantel-Haenszel "
    "variance consistent in both sparse data and large-strata limiting models. Biometrics, 42, "
    "311–323.",
)
SAMEJIMA_1969 = Reference(
    "Samejima",
    1969,
    "Samejima, F. (1969). Estimation of latent ability using a response pattern of graded scores. "
    "Psychometrika Monograph Supplement, No. 17.",
)
SCHWARZ_1978 = Reference(
    "Schwarz",
    1978,
    "Schwarz, G. (1978). Estimating the dimension of a model. The Annals of Statistics, 6, "
    "461–464.",
)
SWAMINATHAN_ROGERS_1990 = Reference(
    "Swaminathan and Rogers",
    1990,
    "Swaminathan, H., and Rogers, H. J. (1990). Detecting differential item functioning using "
    "logistic regression procedures. Journal of Educational Measurement, 27, 361–370.",
)
THISSEN_1993 = Reference(
    "Thissen, Steinberg and Wainer",
    1993,
    "Thissen, D., Steinberg, L., and Wainer, H. (1993). Detection of differential item functioning "
    "using the parameters of item response models. In P. W. Holland and H. Wainer (Eds.), "
    "Differential item functioning (pp. 67–113). Erlbaum.",
)
WARM_1989 = Reference(
    "Warm",
    1989,
    "Warm, T. A. (1989). Weighted likelihood estimation of ability in item response theory. "
    "Psychometrika, 54, 427–450.",
)
WELCH_1947 = Reference(
    "Welch",
    1947,
    "Welch, B. L. (1947). The generalization of “Student's” problem when several different "
    "population variances are involved. Biometrika, 34, 28–35.",
)

ABILITY_VARIANCE = Term("v", "the variance of ability")
TEST_INFORMATION = Term("J", "the test information at an ability")
EXPECTATION = Term("E", "the expected value")
AIC = Term("AIC", "Akaike information criterion", AKAIKE_1974)
BIC = Term("BIC", "Bayesian information criterion", SCHWARZ_1978)
DIF = Term("DIF", "differential item functioning")
EAP = Term("EAP", "expected a posteriori", BOCK_MISLEVY_1982)
KR_20 = Term(
    "KR-20", "Kuder-Richardson formula 20, the form of alpha for binary items", CRONBACH_1951
)
MML = Term("MML", "marginal maximum likelihood", BOCK_AITKIN_1981)
MSEM = Term("MSEM", "mean squared error of measurement")
RMSE = Term("RMSE", "root mean squared error")
SD = Term("SD", "standard deviation")
SE = Term("SE", "standard error")
WLE = Term("WLE", "weighted likelihood estimate", WARM_1989)

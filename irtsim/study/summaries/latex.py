"""Any text as LaTeX that pdflatex compiles with no package, and estimates of its typeset width."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache

# Widths are in digits of Computer Modern, which are 0.5 em wide.
PAGE_WIDTH = 69
"""The text width of the article class holds 71 to 74 \\small digits, at 12pt to 10pt."""
COLUMN_GAP = 1.6
SET_COLUMN_GAP = "\\setlength{\\tabcolsep}{0.4em}"

_CHARACTERS_BY_WIDTH = {
    0.56: "ijl.,:;!'[]|‘’",
    0.67: " -f",
    0.8: "rstI()",
    1.0: '0123456789acegoz/*$"–†‡',
    1.12: "bdhknpquvxySJ",
    1.57: "wABCDEFGHKLNOPQRTUVXYZ+=<>−&@_",
}
_WIDTHS = {character: width for width, group in _CHARACTERS_BY_WIDTH.items() for character in group}
_MAX_CHARACTER_WIDTH = 2.06  # W
_CODE_POINT_WIDTH = 11.0  # Such as "(U+4E2D)".

# Each entry is a character, followed by its code in math mode.
_MATH_SYMBOLS = (
    "−- ±\\pm ×\\times ÷\\div ·\\cdot ≤\\leq ≥\\geq ≠\\neq ≈\\approx ∼\\sim ∞\\infty →\\to "
    "←\\leftarrow √\\surd ∑\\sum ∈\\in ∝\\propto ′' °^\\circ ²^2 ³^3 ¹^1 ₀_0 ₁_1 ₂_2 ₃_3 µ\\mu "
    "∆\\Delta ς\\varsigma οo ΑA ΒB ΕE ΖZ ΗH ΙI ΚK ΜM ΝN ΟO ΡP ΤT ΧX †^\\dagger ‡^\\ddagger"
)


def _format_greek(letter: str) -> str:
    name = unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    return f"$\\{name.capitalize() if letter.isupper() else name}$"


_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # After \\, LaTeX would parse a leading [ or * as an option.
        "[": "{[}",
        "*": "{*}",
    }
    | {letter: _format_greek(letter) for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"}
    | {entry[0]: f"${entry[1:]}$" for entry in _MATH_SYMBOLS.split()}
    | dict.fromkeys(map(chr, [*range(32), 127, 0xA0]), " ")
)
# Any character that LaTeX's default fonts lack.
_UNSUPPORTED = re.compile("[^ -~À-ÏÑ-Ýß-ïñ-ýÿĀ-ăĆ-ďĒ-ėĚ-ģĹ-ľŁ-ňŌ-ťŨ-űŹ-ž¡£§©¿€–—‘’“”…]")


def escape_latex(text: str) -> str:
    escaped = unicodedata.normalize("NFC", text).translate(_ESCAPES)
    return _UNSUPPORTED.sub(_format_unsupported, escaped)


def _format_unsupported(match: re.Match[str]) -> str:
    """XeLaTeX and LuaLaTeX typeset the character, and pdflatex its code point."""
    return rf"\ifdefined\Umathcode {match[0]}\else(U+{ord(match[0]):04X})\fi{{}}"


def measure_text(text: str) -> float:
    """Return an upper bound on the typeset width of `text`, in digits."""
    return sum(map(_measure_character, text))


@lru_cache
def _measure_character(character: str) -> float:
    if character in _WIDTHS:
        return _WIDTHS[character]
    is_unsupported = _UNSUPPORTED.search(character.translate(_ESCAPES))
    return _CODE_POINT_WIDTH if is_unsupported else _MAX_CHARACTER_WIDTH


def wrap_text(text: str, width: float) -> list[str]:
    """Break `text` into lines of at most `width` digits, within a word only if it is too wide."""
    lines: list[str] = []
    for word in text.split():
        if lines and measure_text(f"{lines[-1]} {word}") <= width:
            lines[-1] += f" {word}"
        else:
            lines += [word] if measure_text(word) <= width else _break_word(word, width)
    return lines


def _break_word(word: str, width: float) -> Iterator[str]:
    """Yield fragments of at most `width` digits, broken after an underscore where there is one."""
    fragment = ""
    for character in word:
        while fragment and measure_text(fragment + character) > width:
            end = fragment.rfind("_") + 1 or len(fragment)
            yield fragment[:end]
            fragment = fragment[end:]
        fragment += character
    yield fragment


def format_lines(lines: Sequence[str], alignment: str) -> str:
    """Return the content of one table cell that has `lines`, aligned by l, c or r."""
    content = "\\\\".join(map(escape_latex, lines))
    if len(lines) < 2:
        return content
    return f"\\begin{{tabular}}[b]{{@{{}}{alignment}@{{}}}}{content}\\end{{tabular}}"

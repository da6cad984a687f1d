"""YAML 1.2, in which `1e-6` is a number and a repeated key is an error, with checks for typos."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError

from irtsim.errors import InputError
from irtsim.limits import check_limit
from irtsim.study.limits import MAX_VALUES

MAX_DEPTH = 30
_YES_OR_NO = re.compile("y|n|yes|no|on|off|t|f", re.IGNORECASE)


class YesOrNo(str):
    """An unquoted word that YAML 1.1 or R would take for true or false. Here it is text."""


def parse_yaml(source: str | bytes) -> Any:
    yaml = YAML(typ="safe", pure=True)
    try:
        root = yaml.compose(source)
        if root is None:
            return None
        sizes: dict[Node, int] = {}
        _compute_expanded_size(root, sizes, 0)
        for node in sizes:
            if isinstance(node, ScalarNode) and node.style:
                node.value = _join_surrogates(node)
            if isinstance(node, MappingNode):
                _refuse_split_numbers(node)
            elif (
                isinstance(node, ScalarNode) and not node.style and _YES_OR_NO.fullmatch(node.value)
            ):
                yaml.constructor.constructed_objects[node] = YesOrNo(node.value)
        return yaml.constructor.construct_document(root)
    except MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        hint = "; indent with spaces, not tabs" if "'\\t'" in str(error.problem) else ""
        raise InputError(f"{line}{error.problem}{hint}") from None
    except ReaderError as error:
        raise InputError(f"byte {error.position} is not UTF-8 text; save it as UTF-8") from None
    except InputError:
        raise
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        raise InputError(f"not valid YAML: {error}") from None


def _compute_expanded_size(node: Node, sizes: dict[Node, int], depth: int) -> int:
    """Aliases and merge keys let a short file stand for an enormous or endless one."""
    if node not in sizes:
        if depth > MAX_DEPTH:
            raise InputError(f"values are nested more than {MAX_DEPTH} deep")
        sizes[node] = 1 + sum(
            _compute_expanded_size(child, sizes, depth + 1) for child in _iter_children(node)
        )
        check_limit("the number of values in the file", sizes[node], MAX_VALUES)
    return sizes[node]


def _join_surrogates(node: ScalarNode) -> str:
    """JSON escapes a character beyond U+FFFF as two surrogates. One alone cannot be stored."""
    try:
        return str(node.value).encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        line = node.start_mark.line + 1
        raise InputError(f"line {line}: {node.value!r:.40} is not valid Unicode text") from None


def _iter_children(node: Node) -> Iterator[Node]:
    if isinstance(node, MappingNode):
        yield from (part for pair in node.value for part in pair)
    elif isinstance(node, SequenceNode):
        yield from node.value


def _refuse_split_numbers(mapping: MappingNode) -> None:
    """A comma inside a number, as in 2,500 or 0,5, would make two of it."""
    for (_, value), (key, _) in pairwise(mapping.value):
        if _is_split_by_comma(value, key):
            raise _make_split_number_error(value, key)
    for key, value in mapping.value:
        if key.value == "n_persons":
            _check_levels(value, sizes=True)
        elif key.value == "factors" and isinstance(value, MappingNode):
            for _, levels in value.value:
                _check_levels(levels, sizes=False)


def _check_levels(levels: Node, *, sizes: bool) -> None:
    """`[20,40]` is two levels. Detect a split number by its digits, or by spacing and order."""
    items = levels.value if isinstance(levels, SequenceNode) else []
    if not (unspaced_pairs := [pair for pair in pairwise(items) if _is_split_by_comma(*pair)]):
        return
    numbers = [int(item.value) for item in items if _is_integer(item)]
    is_ordered = numbers in (sorted(set(numbers)), sorted(set(numbers), reverse=True))
    for left, right in unspaced_pairs:
        has_leading_zero = len(right.value) > 1 and right.value.startswith("0")
        looks_like_thousands = sizes and len(left.value) == 1 and len(right.value) == 3
        if (
            has_leading_zero
            or looks_like_thousands
            or (len(unspaced_pairs) < len(items) - 1 and not is_ordered)
        ):
            raise _make_split_number_error(left, right)


def _is_integer(node: Node) -> bool:
    return isinstance(node, ScalarNode) and bool(re.fullmatch(r"-?[0-9]+", node.value))


def _is_split_by_comma(left: Node, right: Node) -> bool:
    adjacent = right.start_mark.index == left.end_mark.index + 1
    return adjacent and _is_integer(left) and _is_integer(right) and right.value.isdigit()


def _make_split_number_error(left: Node, right: Node) -> InputError:
    return InputError(
        f"line {left.start_mark.line + 1}: {left.value},{right.value} would be two numbers. Write "
        "one without a comma (2500, 0.5), or two with a space after the comma"
    )

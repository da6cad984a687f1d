"""A Griffe extension that shows docstrings, which are written for `help()`, as Markdown."""

import inspect
import re

import griffe

import irtsim

EXAMPLE = re.compile(r"^>>> .*(?:\n.+)*", re.MULTILINE)
CODE = re.compile(r"(```.*?```|`.*?`)", re.DOTALL)


def convert_to_markdown(text: str) -> str:
    """Fence the examples, and keep the star of c* from starting italics."""
    parts = CODE.split(EXAMPLE.sub(r"```pycon\n\g<0>\n```", text))
    parts[::2] = [prose.replace("*", r"\*") for prose in parts[::2]]
    return "".join(parts)


class Docstrings(griffe.Extension):
    def on_instance(self, *, obj, **_):
        if obj.docstring:
            obj.docstring.value = convert_to_markdown(obj.docstring.value)

    def on_module_members(self, *, mod, **_):
        """Replace each factory-created function, which Griffe parses as an attribute."""
        for name in irtsim.__all__:
            member, function = mod.members.get(name), getattr(irtsim, name)
            if isinstance(member, griffe.Attribute) and inspect.isfunction(function):
                parameters = (
                    griffe.Parameter(
                        parameter.name,
                        kind=griffe.ParameterKind[parameter.kind.name.lower()],
                        default=None
                        if parameter.default is parameter.empty
                        else repr(parameter.default),
                    )
                    for parameter in inspect.signature(function).parameters.values()
                )
                replacement = griffe.Function(name, parameters=griffe.Parameters(*parameters))
                replacement.docstring = griffe.Docstring(
                    convert_to_markdown(function.__doc__), parent=replacement
                )
                mod.set_member(name, replacement)

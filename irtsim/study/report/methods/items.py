"""The Methods' paragraph on the item models, the item parameters and the abilities."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from irtsim.kernel import FAMILIES, PARAMETERS, get_model
from irtsim.references import Citations
from irtsim.study.analyses.methods_text import name_model
from irtsim.study.description import DesignDescription, ItemDesign, get_distinct
from irtsim.study.report.methods.phrases import join_phrases, join_values
from irtsim.study.text_formatting import join_with_and


def describe_items_and_persons(
    description: DesignDescription, citations: Citations
) -> Iterator[str]:
    designs = description.items
    if models := get_distinct(design.model for design in designs if design.model):
        yield f"Responses followed {join_values(name_model(model, citations) for model in models)}."
    yield from _describe_families(designs)

    def list_item_counts(selected: Sequence[ItemDesign]) -> str:
        return join_values(sorted(design.item_count for design in selected if design.item_count))

    yield from _describe_by_model(designs, "the test length was {} items", list_item_counts)
    templates = {
        "difficulties": "difficulties were {}",
        "slopes": "slopes before any scaling were {}",
        "thresholds": "items had {}",
    }
    for field, template in templates.items():
        yield from _describe_by_model(designs, template, partial(_list_phrases, field))
    for name in description.parameter_names:
        template = PARAMETERS[name].label + "s were {}"
        yield from _describe_by_model(designs, template, partial(_list_distributions, name))
    template = "the test was a given form of {}"
    if any(design.item_count for design in designs):
        template = "some cells instead had a given form of {}"
    yield from _describe_by_model(designs, template, partial(_list_phrases, "given_form"))
    if description.populations:
        yield f"Abilities were {join_phrases(description.populations)}."


def _describe_families(designs: Sequence[ItemDesign]) -> Iterator[str]:
    """Yield each family's response function, with those of its parameters that are in use."""
    for name in get_distinct(name for design in designs for name in design.families):
        if family := FAMILIES.get(name):
            in_use = {
                x for design in designs if name in design.families for x in design.parameter_names
            }
            declared = (parameter.name for parameter in family.declared_parameters)
            yield family.prose(in_use.intersection(declared))


def _list_phrases(field: str, designs: Sequence[ItemDesign]) -> str:
    return join_phrases(filter(None, (getattr(design, field) for design in designs)))


def _list_distributions(parameter: str, designs: Sequence[ItemDesign]) -> str:
    pairs = (pair for design in designs for pair in design.parameter_distributions)
    return join_phrases(phrase for name, phrase in pairs if name == parameter)


def _describe_by_model(
    designs: Sequence[ItemDesign], template: str, list_values: Callable[[Sequence[ItemDesign]], str]
) -> Iterator[str]:
    """Yield one sentence for each set of models that have the same values."""
    models = get_distinct(design.model for design in designs if design.model)
    models_by_values: dict[str, list[str]] = {}
    for model in models:
        values = list_values([design for design in designs if design.model == model])
        models_by_values.setdefault(values, []).append(get_model(model).label)
    if len(models_by_values) > 1:
        for values, labels in models_by_values.items():
            if values:
                yield f"For {join_with_and(labels)} forms, {template.format(values)}."
    elif values := list_values(designs):
        yield f"{template.capitalize().format(values)}."

"""The study file's JSON schema, for editors. `python -m irtsim.study.json_schema` rewrites it."""

import json
from pathlib import Path

from irtsim.study.spec.file_schema import Arm, StudyFile
from irtsim.study.spec.resolved_design import list_valid_settings

PATH = Path(__file__).with_name("study.schema.json")


def build_json_schema() -> str:
    """Return the schema as JSON. It validates setting names; a run validates their values."""
    schema = StudyFile.model_json_schema()
    setting_names = sorted(name for name in list_valid_settings() if "." not in name)

    def build_name_constraint(*extra_names: str) -> dict[str, str]:
        return {"pattern": rf"^({'|'.join([*setting_names, *extra_names])})(\..+)?$"}

    setting_constraint = build_name_constraint("simulate")
    for study in (schema, schema["$defs"]["Study"]):
        study["properties"]["settings"]["propertyNames"] = setting_constraint
        study["properties"]["bundles"]["additionalProperties"]["propertyNames"] = setting_constraint
    schema["$defs"]["Arm"]["propertyNames"] = build_name_constraint(*Arm.model_fields)
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | schema, indent=1) + "\n"


if __name__ == "__main__":
    PATH.write_text(build_json_schema(), encoding="utf-8")

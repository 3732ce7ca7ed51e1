"""Writes python/cytofusion/keywords.py from the library's declarations: `python tests/python/write_keywords.py`."""

from pathlib import Path

from cytofusion._calls import settings_of, settings_on_results

FILE = Path(__file__).parents[2] / "python/cytofusion/keywords.py"
ON_RESULTS = ["profiles", "activity", "similar", "evaluate"]
COMMANDS = ["run", "inspect", "score", "import_cells", "sample", "train", "sql", "export", "curves", *ON_RESULTS]
TYPES = {"bool": "bool", "integer": "int", "float": "float", "text": "str", "path": "StrPath", "table": "Source"}
HEAD = '''"""The types of each command's keywords. Written by tests/python/write_keywords.py."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

from ._arguments import StrPath
from ._frames import Source
'''


def type_of(setting):
    one = " | ".join(TYPES[name] for name in setting["types"])
    if words := setting["choices"]:
        literals = [word for word in words if word.isdigit()] + [f'"{word}"' for word in words]
        one = f"Literal[{', '.join(literals)}]"
    if not setting["is_list"]:
        return one
    alone = "str" if words else one
    return f"{alone} | Sequence[{one}]" + (" | Mapping[str, str]" if setting["has_names"] else "")


def text():
    """Each class extends the largest one before it whose keywords it has too."""
    wanted = {command.split("_")[0].title(): settings_of(command) for command in COMMANDS}
    wanted |= {f"{command.title()}OfResults": settings_on_results(command) for command in ON_RESULTS}
    classes = {"TypedDict": {}}
    lines = [HEAD]
    for name in sorted(wanted, key=lambda name: len(wanted[name])):
        types = {keyword: type_of(setting) for keyword, setting in wanted[name].items()}
        bases = [base for base in classes if classes[base].items() <= types.items()]
        base = max(bases, key=lambda base: len(classes[base]))
        lines.append(f"\nclass {name}({base}, total=False):")
        lines += [f"    {keyword}: {types[keyword]} | None" for keyword in types if keyword not in classes[base]]
        lines.append("")
        classes[name] = types
    return "\n".join(lines)


if __name__ == "__main__":
    FILE.write_text(text())

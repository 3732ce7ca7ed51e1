"""Writes python/cytofusion/keywords.py from the library's declarations: `python tests/python/write_keywords.py`."""

from pathlib import Path

from cytofusion._calls import settings_of

FILE = Path(__file__).parents[2] / "python/cytofusion/keywords.py"
COMMANDS = "run score import_cells sample train sql export profiles activity similar evaluate curves".split()
TYPES = {"BOOL": "bool", "N": "int", "FILE": "StrPath", "SIZE": "str | int", "TIME": "str | int", "WELLS": "int"}
TYPES |= dict.fromkeys(["SHARE", "R", "E", "VARIANCE", "COSINE"], "float")
HEAD = '''"""The types of each command's keywords. Written by tests/python/write_keywords.py."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

from ._frames import Source, StrPath
'''


def type_of(name, setting):
    words = ", ".join(f'"{word}"' for word in setting["choices"])
    one = f"Literal[{words}]" if words else TYPES.get(setting["value_name"], "str")
    if name == "platemap":
        return "Source"
    if setting["value_name"] == "NAME: SQL":
        return "str | Sequence[str] | Mapping[str, str]"
    return (
        f"str | Sequence[{one}]".replace("str |", "StrPath |" if one == "StrPath" else "str |")
        if setting["is_list"]
        else one
    )


def text():
    """Each class extends the largest one before it whose keywords it has too."""
    classes, lines = {"TypedDict": {}}, [HEAD]
    for command in sorted(COMMANDS, key=lambda command: len(settings_of(command))):
        types = {name: type_of(name, setting) for name, setting in settings_of(command).items()}
        base = max(
            (name for name in classes if classes[name].items() <= types.items()), key=lambda name: len(classes[name])
        )
        name = command.split("_")[0].title()
        lines.append(f"\nclass {name}({base}, total=False):")
        lines += [f"    {keyword}: {types[keyword]} | None" for keyword in types if keyword not in classes[base]]
        lines.append("")
        classes[name] = types
    return "\n".join(lines)


if __name__ == "__main__":
    FILE.write_text(text())

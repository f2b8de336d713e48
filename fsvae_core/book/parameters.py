"""A notebook's parameters: what its parameters cell declares, and whether given values fit."""

import ast
import difflib
import itertools
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import yaml

from fsvae_core.errors import InputError

SHARED = ("corpus", "results", "quick")  # every notebook has these, and a run sets them for all
KINDS = {
    bool: "True or False",
    int: "a whole number",
    float: "a number",
    str: "text",
    list: "a list",
    tuple: "a list",
    dict: "a mapping",
}


@dataclass(frozen=True)
class Parameter:
    default: Any
    help: str


def declared(cell: str) -> dict[str, Parameter]:
    """Read the ``name = literal  # help`` lines of a parameters cell."""
    found = {}
    for node in ast.parse(cell).body:
        match node:
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=value)
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
            ):
                rest = cell.encode().splitlines()[(node.end_lineno or 1) - 1][node.end_col_offset :]
                try:
                    found[name] = Parameter(ast.literal_eval(value), rest.decode().strip("# "))
                except ValueError:
                    raise InputError(
                        f"Parameter {name!r} needs a literal default, such as 2 or 'text'."
                    ) from None
    return found


def parse(value: Any, default: Any) -> Any:
    """Read text from the command line as a number, a truth value or a list, if the default is one."""
    if isinstance(value, str) and not isinstance(default, str):
        for read in (ast.literal_eval, yaml.safe_load):  # YAML takes 1e-4 for text; Python has no `true`
            with suppress(ValueError, SyntaxError, yaml.YAMLError):
                return read(value)
    return value


def fits(value: Any, default: Any) -> bool:
    """Whether a value has the type of the default. A default of None allows anything."""
    if default is None:
        return True
    if isinstance(default, list | tuple):
        return isinstance(value, list | tuple) and all(
            not default or any(fits(item, example) for example in default) for item in value
        )
    return type(value) is type(default) or (type(value), type(default)) == (int, float)


def check(
    values: Mapping[str, Any], parameters: Mapping[str, Parameter], owner: str, advice: str = ""
) -> None:
    """Refuse a name that is not declared, or a value of another type than its default."""
    for name, value in values.items():
        if name not in parameters:
            close = difflib.get_close_matches(str(name), parameters, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else f"Use one of {', '.join(parameters)}."
            raise InputError(f"There is no parameter {name!r} in {owner}. {hint}")
        default = parameters[name].default
        if not fits(value, default):
            raise InputError(
                f"Parameter {name!r} of {owner} must be {KINDS.get(type(default), 'a value')}, such as "
                f"{default!r}, but it is {value!r}.{advice}"
            )


def check_injected(namespace: Mapping[str, Any], owner: str) -> None:
    """Check what papermill injected into a running notebook; papermill itself only warns.

    IPython keeps the executed cells in ``In``. Papermill's cell opens with ``# Parameters`` and runs
    straight after the parameters cell.
    """
    cells = namespace.get("In", [])
    for before, cell in itertools.pairwise(cells):
        if before and cell.startswith("# Parameters\n"):
            names = [
                n.id
                for n in ast.walk(ast.parse(cell))
                if isinstance(n, ast.Name) and type(n.ctx) is ast.Store
            ]
            advice = " With papermill, -p takes True, False and numbers, -r takes text and -y takes a list."
            check({name: namespace[name] for name in names}, declared(before), owner, advice)

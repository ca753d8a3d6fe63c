"""Reads a pipeline file, and says what is wrong with it."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

import yaml
from pydantic import ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from ctibp.errors import InputError
from ctibp.settings.files import Files
from ctibp.settings.pipeline import Settings
from ctibp.settings.section import Section
from ctibp.text import fold, shorten, suggestion, tidy, to_utf8

MAX_BYTES = 10_000_000
_MOST_EXPANSION = 50
_LISTS = {"data": "file", "endpoints": "number", "trajectories": "number"}  # and what their items are called
Parsed = TypeVar("Parsed", bound=Files)


def load_settings(path: str | Path) -> Settings:
    return _validate(Settings, _read_yaml(Path(path)), Path(path))


def load_files(path: Path) -> Files:
    """Where the data are, from a pipeline file that need say no more than that."""
    content = _read_yaml(path)
    analysis_keys = _fields(Settings).keys() - _fields(Files).keys()
    return _validate(Files, {k: v for k, v in content.items() if fold(str(k)) not in analysis_keys}, path)


class _TooLargeError(Exception):
    pass


def _expanded_size(node: yaml.Node, sizes: dict[int, int]) -> int:
    """In characters, with every alias written out."""
    if isinstance(node, yaml.ScalarNode):
        return len(node.value) + 1
    if id(node) not in sizes:
        children = chain.from_iterable(node.value) if isinstance(node, yaml.MappingNode) else node.value
        sizes[id(node)] = 1 + sum(_expanded_size(child, sizes) for child in children)
    return sizes[id(node)]


class _TextLoader(yaml.SafeLoader):
    """Leaves every value as it was typed (`No`, `007`, `1:30`), and refuses a repeated key."""

    yaml_implicit_resolvers = {"<": yaml.SafeLoader.yaml_implicit_resolvers["<"]}

    def construct_document(self, node: yaml.Node) -> Any:
        if _expanded_size(node, {}) > _MOST_EXPANSION * node.end_mark.index + 100_000:
            problem = f"its aliases (*name) repeat it more than the limit of {_MOST_EXPANSION} times"
            raise _TooLargeError(problem)
        return super().construct_document(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if (name := tidy(str(key.value))) in seen:
                raise yaml.MarkedYAMLError(problem=f"'{name}' is given twice", problem_mark=key.start_mark)
            seen.add(name)
        return super().construct_mapping(node, deep)


def _read_yaml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give the path of a pipeline file.") from None
    not_one = InputError(f"{path} is not a pipeline file. `ctibp init DATA --out PIPELINE` drafts one.")
    if len(data) > MAX_BYTES:
        raise not_one
    text = to_utf8(data, str(path))[0].decode().replace("\xa0", " ").expandtabs(2)
    try:
        content = yaml.load(text, _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(
            f"{path}, line {line}: {error.problem}. Check the indentation and brackets there, and put quotes "
            'around text that starts with * or holds : , ? or #, as in "*_bl".'
        ) from None
    except _TooLargeError as error:
        raise InputError(f"{path}: {error}. Write the values out, or declare columns with a glob.") from None
    except (yaml.YAMLError, RecursionError, ValueError):
        raise not_one from None
    if not isinstance(content, dict):
        raise not_one
    return content


def _validate(model: type[Parsed], content: dict[str, Any], path: Path) -> Parsed:
    try:
        return model.model_validate(content, context={"folder": path.absolute().parent})
    except ValidationError as error:
        raise InputError(*dict.fromkeys(f"{path}: {_explain(item)}" for item in error.errors())) from None


def _keys_at(steps: Sequence[int | str]) -> list[str]:
    """Of the section that these keys and positions lead to."""
    kind: Any = Settings
    for step in steps:
        kind = get_args(kind)[-1] if get_origin(kind) else _fields(kind)[str(step)].annotation
        while get_origin(kind) in (Annotated, Union, UnionType):
            kind = get_args(kind)[0]
    return list(_fields(kind))


def _fields(section: type[Section]) -> dict[str, FieldInfo]:
    return {field.alias or name: field for name, field in section.model_fields.items()}


def _explain(error: ErrorDetails) -> str:
    steps = error["loc"]
    place = shorten(".".join(str(step) for step in steps if not isinstance(step, int)), 120) or "top level"
    if len(steps) > 1 and steps[0] in _LISTS:
        place += f" ({_LISTS[str(steps[0])]} {int(steps[1]) + 1})"
    if error["type"] == "extra_forbidden":
        return f"`{place}` is not a setting. {suggestion(str(steps[-1]), _keys_at(steps[:-1]))}"
    if error["type"] == "missing":
        return f"`{place}` is needed; add it."
    if error["type"] in ("model_type", "dict_type"):
        return f"`{place}` takes `key: value` pairs, with a space after each colon."
    if error["type"] == "too_short":
        return f"`{place}` is empty; give at least one."
    if error["type"] == "value_error":
        message = error["msg"].removeprefix("Value error, ")
        return f"`{place}`: {message}{'' if message.endswith(('.', '?')) else '.'}"
    return f"`{place}`: {error['msg'].removeprefix('Input ')}; it is '{shorten(str(error['input']))}'."

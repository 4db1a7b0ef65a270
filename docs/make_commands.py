"""Write docs/commands.md from the commands' own definitions: python docs/make_commands.py"""

import inspect
from pathlib import Path

import click

from shiftseg.cli import shiftseg

INTRODUCTION = """\
# Commands

Options are those of the Python functions, with hyphens. A mistake gives one line on stderr and a
non-zero exit status. See also [files](files.md) and [batches](batches.md).

This page is written by `python docs/make_commands.py`; `shiftseg COMMAND --help` says the same.
"""


def reference() -> str:
    root = click.Context(shiftseg, info_name="shiftseg")
    commands = {name: shiftseg.get_command(root, name) for name in shiftseg.list_commands(root)}
    lines = [INTRODUCTION, "| command | job |", "| --- | --- |"]
    for name, command in commands.items():
        lines.append(row(f"[`{name}`](#shiftseg-{name})", command.get_short_help_str(200)))
    for name, command in commands.items():
        context = click.Context(command, root, name)
        usage = " ".join(command.collect_usage_pieces(context))
        lines += ["", f"## shiftseg {name}", "", f"    shiftseg {name} {usage}", ""]
        lines += [description(command), "", "| option | meaning |", "| --- | --- |"]
        options = (each for each in command.params if isinstance(each, click.Option))
        records = (option.get_help_record(context) for option in options)
        lines += [row(f"`{flags}`", text) for flags, text in filter(None, records)]
    return "\n".join(lines) + "\n"


def description(command: click.Command) -> str:
    """The help text. A paragraph that click doesn't wrap becomes a block of code."""
    paragraphs = inspect.cleandoc(command.help).split("\n\n")
    return "\n\n".join(
        f"```text{each[1:]}\n```" if each[0] == "\b" else each for each in paragraphs
    )


def row(*cells: str) -> str:
    return "| " + " | ".join(" ".join(cell.replace("|", r"\|").split()) for cell in cells) + " |"


if __name__ == "__main__":
    Path(__file__).with_name("commands.md").write_text(reference(), encoding="utf-8")

"""Write docs/commands.md from the commands' own definitions: python docs/make_commands.py"""

import inspect
from pathlib import Path

import click

from shiftseg.cli import shiftseg
from shiftseg.options import by_topic

_SAME_START = 25  # Characters. Help that starts alike in two commands means the same.
INTRODUCTION = """\
# Commands

A flag is listed under the first command that has it, and again only where its meaning differs.
`shiftseg COMMAND --help` lists all of a command's flags. `docs/make_commands.py` writes this page.
"""


def reference() -> str:
    root = click.Context(shiftseg, info_name="shiftseg")
    lines, listed = [INTRODUCTION], set()
    for name in shiftseg.list_commands(root):
        context = click.Context(shiftseg.get_command(root, name), root, name)
        usage = " ".join(context.command.collect_usage_pieces(context))
        lines += [f"## shiftseg {name}\n\n    shiftseg {name} {usage}\n", description(context), ""]
        new = {
            option.opts[-1][2:].replace("-", "_"): option
            for option in context.command.params
            if isinstance(option, click.Option) and meaning(option) not in listed
        }
        listed.update(map(meaning, new.values()))
        for topic, names in by_topic(new).items():
            if name == "segment" and topic != "Options":
                lines += ["", f"### {topic}\n"]
            lines += [entry(new[each], context) for each in names]
        lines.append("")
    return "\n".join(lines)


def meaning(option: click.Option) -> tuple[str, str]:
    return option.opts[-1], option.help[:_SAME_START]


def entry(option: click.Option, context: click.Context) -> str:
    return f"- `{option.get_help_record(context)[0]}`: {' '.join(option.help.split())}"


def description(context: click.Context) -> str:
    """The help text. A paragraph that click doesn't wrap becomes a block of code."""
    paragraphs = inspect.cleandoc(context.command.help).split("\n\n")
    return "\n\n".join(
        f"```text{each[1:]}\n```" if each[0] == "\b" else each for each in paragraphs
    )


if __name__ == "__main__":
    Path(__file__).with_name("commands.md").write_text(reference(), encoding="utf-8")

"""Write docs/commands.md from the commands' own definitions: python docs/make_commands.py"""

import inspect
from collections import defaultdict
from pathlib import Path

import click

from shiftseg.cli import shiftseg
from shiftseg.options import by_topic

_SAME_START = 25  # characters
INTRODUCTION = """\
# Commands

Options are those of the Python functions, with hyphens. A mistake gives one line on stderr and a
non-zero exit status. See also [files](files.md) and [batches](batches.md).

This page is written by `python docs/make_commands.py`. Each option is listed once: under
its command, or among [the shared ones](#shared-options).
"""


def reference() -> str:
    root = click.Context(shiftseg, info_name="shiftseg")
    commands = (shiftseg.get_command(root, name) for name in shiftseg.list_commands(root))
    contexts = [click.Context(command, root, command.name) for command in commands]
    uses = defaultdict(dict)  # For each flag, its option in each command that has it.
    for context in contexts:
        for option in context.command.params:
            if isinstance(option, click.Option):
                uses[option.opts[-1][2:].replace("-", "_")][context] = option
    lines = [INTRODUCTION]
    for context in contexts:
        name, usage = context.info_name, " ".join(context.command.collect_usage_pieces(context))
        lines += [f"## shiftseg {name}\n\n    shiftseg {name} {usage}\n", description(context), ""]
        own = [each for each, users in uses.items() if list(users) == [context]]
        if rows := [row(*cells(uses[each])) for names in by_topic(own).values() for each in names]:
            lines += [row("option", "meaning"), row("---", "---"), *rows, ""]
    lines.append("## Shared options\n")
    for topic, names in by_topic(name for name, users in uses.items() if len(users) > 1).items():
        lines += [f"### {topic}\n"] * (topic != "Options")
        lines += [row("option", "meaning", "commands"), row("---", "---", "---")]
        lines += [*(row(*cells(uses[name]), names_of(uses[name])) for name in names), ""]
    return "\n".join(lines)


def cells(users: dict) -> tuple[str, str]:
    """A flag, and its help. Help that starts like another command's is not quoted again."""
    texts = defaultdict(list)
    for context, option in users.items():
        alike = (text for text in texts if text[:_SAME_START] == option.help[:_SAME_START])
        texts[next(alike, option.help)].append(context)
    context, option = next(iter(users.items()))
    named = (f"{names_of(contexts)}: {text}" for text, contexts in texts.items())
    meaning = "<br>".join(named) if len(texts) > 1 else option.help
    return f"`{option.get_help_record(context)[0]}`", meaning


def names_of(contexts) -> str:
    return ", ".join(context.info_name for context in contexts)


def description(context: click.Context) -> str:
    """The help text. A paragraph that click doesn't wrap becomes a block of code."""
    paragraphs = inspect.cleandoc(context.command.help).split("\n\n")
    return "\n\n".join(
        f"```text{each[1:]}\n```" if each[0] == "\b" else each for each in paragraphs
    )


def row(*cells: str) -> str:
    return "| " + " | ".join(" ".join(cell.replace("|", r"\|").split()) for cell in cells) + " |"


if __name__ == "__main__":
    Path(__file__).with_name("commands.md").write_text(reference(), encoding="utf-8")

"""The command line's public surface: its commands, arguments and flags."""

import click

from pyumad import cli


def tree(command=cli.command, path="pyumad"):
    yield path, command
    if isinstance(command, click.Group):
        for name, subcommand in sorted(command.commands.items()):
            yield from tree(subcommand, f"{path} {name}")


def own_parameters(command):
    """All but the common options, which only the top level counts as its own."""
    common = () if command is cli.command else [option.opts for option in cli.command.params]
    return [parameter for parameter in command.params if parameter.opts not in common]


def lines():
    for path, command in tree():
        parameters = own_parameters(command)
        arguments = [p for p in parameters if isinstance(p, click.Argument)]
        context = click.Context(command)
        yield " ".join([path, *(argument.make_metavar(context) for argument in arguments)])
        for parameter in sorted(parameters, key=lambda parameter: parameter.opts[-1]):
            flags = " ".join(parameter.opts + parameter.secondary_opts)
            if parameter in arguments:
                flags = parameter.make_metavar(context)
            else:
                yield f"    {flags}{'' if parameter.is_flag else ' VALUE'}"
            choices = getattr(parameter.type, "choices", ())
            yield from (f"    {flags} {choice}" for choice in choices)

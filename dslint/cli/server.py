"""`dslint server`."""

from __future__ import annotations

import click


@click.command(short_help="Run the language server for an editor.")
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False)  # Some editors always pass it.
def server() -> int:
    """Run the language server, for an editor, on standard input and output."""
    from dslint.server.protocol import serve

    return serve()

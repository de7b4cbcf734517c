"""`mixtruth references`: the references trained in a workspace."""

from pathlib import Path

import typer

from mixtruth.cli import common

app = typer.Typer(help="The references trained in a workspace.", no_args_is_help=True)


@app.command("list")
def list_references(out: common.OutOption = None, workspace: common.WorkspaceOption = None) -> None:
    """Show the trained references, with their methods and sources."""
    common.check_outputs(out)
    common.output_table(common.open_workspace(workspace).list_references(), out)


@app.command("export")
def export_reference(name: str, file: Path, workspace: common.WorkspaceOption = None) -> None:
    """Write a reference to a .mixref file, which --reference accepts on any machine."""
    common.open_workspace(workspace).export_reference(name, file)
    common.print_notes(f"Wrote {file}.")


@app.command("remove")
def remove_reference(name: str, workspace: common.WorkspaceOption = None) -> None:
    """Remove a reference. Results that were computed with it are kept."""
    common.open_workspace(workspace).remove_reference(name)
    common.print_notes(f"Removed {name}.")

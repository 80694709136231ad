"""The command that checks the installation."""

import typer

from histoview.cli.console import finish
from histoview.cli.options import Json

commands = typer.Typer()


@commands.command()
def doctor(as_json: Json = False) -> None:
    """Check this installation, and say what to do about each problem."""
    from histoview.doctor import diagnose

    topics = diagnose()
    lines = []
    for topic, checks in topics.items():
        lines.append(topic.capitalize())
        for check in checks:
            lines.append(f"  {check.name:<19} {check.found}")
            if check.advice:
                lines.append(f"    {check.status.capitalize()}: {check.advice}")
    problems = sum(check.status == "problem" for checks in topics.values() for check in checks)
    verdict = f"Problems found: {problems}." if problems else "No problems found."
    finish(as_json, {"ok": not problems, **topics}, [*lines, verdict])
    raise typer.Exit(1 if problems else 0)

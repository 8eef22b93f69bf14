"""`resume-conform run`"""

from typing import Annotated

import typer

from resume_conform.cli import options


def run(
    frameworks: options.Frameworks = None,
    variants: options.Variants = None,
    scenarios: Annotated[
        list[str] | None, typer.Option("--scenario", metavar="GLOB", help="Only these scenarios.")
    ] = None,
    backends: options.Backends = None,
    points: Annotated[
        list[str] | None,
        typer.Option("--point", metavar="GLOB", help="Only these points of a sweep."),
    ] = None,
    deep: Annotated[
        bool, typer.Option("--deep", help="Run the sweeps and random kills too.")
    ] = False,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="The seed of random-kills. Default: a new one.")
    ] = None,
    pins: options.Pins = None,
    python: options.Python = None,
    dsn: options.Dsn = None,
    out: options.Out = None,
    jobs: options.Jobs = None,
    repeat: Annotated[
        int, typer.Option(min=1, metavar="N", help="Trials of each case; one violation is a fail.")
    ] = 1,
    timeout: options.Timeout = 30.0,
    cold: options.Cold = False,
    strict: Annotated[bool, typer.Option("--strict", help="Exit 1 on any violation.")] = False,
) -> None:
    """Put frameworks through the scenarios, and print the matrix.

    With no --framework, it runs LangGraph, CrewAI, LlamaIndex, pydantic-graph and AutoGen.

    Exit status: 0 measured; 1 a gate failed; 2 wrong usage; 3 incomplete; 130 interrupted.
    """
    from resume_conform.cli.gates import conclude
    from resume_conform.cli.progress import showing_progress, stdout_screen
    from resume_conform.conformance.runner import run as runner
    from resume_conform.conformance.runner.lab import Targets
    from resume_conform.reports.terminal import show_run

    targets = Targets(
        frameworks or (), variants or (), backends or (), pins or (), python, dsn, cold, timeout
    )
    request = runner.Request(targets, scenarios or (), points or (), deep, seed, repeat, jobs, out)
    with showing_progress() as progress:
        folder, results = runner.run(request, progress)
    screen = stdout_screen()
    show_run(screen, results, folder.path)
    screen.line(f"Results and evidence: {folder.path}")
    raise typer.Exit(conclude(screen, results, strict))

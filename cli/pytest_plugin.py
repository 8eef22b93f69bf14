"""The pytest plugin's options. Nothing else is imported until one of them asks for cases."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("resume-conform")
    for option, metavar, text in (
        ("", "NAME[@VERSION]", "add a framework's resume-conform cases as tests"),
        ("-adapter", "PATH", "an adapter that is not installed"),
        ("-variant", "GLOB", "only these variants"),
        ("-scenario", "GLOB", "only these scenarios"),
        ("-backend", "GLOB", "these stores, in place of the default one"),
    ):
        help = f"{text}; repeatable"
        group.addoption(f"--resume-conform{option}", action="append", metavar=metavar, help=help)
    group.addoption("--resume-conform-check", metavar="CONFIG", help="add an application's cases")
    group.addoption("--resume-conform-deep", action="store_true", help="add the sweeps")
    group.addoption("--resume-conform-python", metavar="PATH", help="use this environment as it is")
    group.addoption(
        "--resume-conform-baseline", metavar="FILE", help="its failures become strict xfails"
    )


def pytest_configure(config: pytest.Config) -> None:
    if any(config.getoption(f"--resume-conform{name}") for name in ("", "-adapter", "-check")):
        from resume_conform.cli.pytest_cases import Cases

        config.pluginmanager.register(Cases(config), "resume-conform-cases")

"""Help, the version, wrong usage, and what depends on a terminal."""

import os
import pty
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

SUBCOMMANDS = [
    "check",
    "ir",
    "compile",
    "run",
    "test",
    "bench",
    "tune",
    "explain",
    "compare",
    "quantize",
    "generate",
    "doctor",
]


def test_version(cli):
    assert re.fullmatch(r"tenon \d+\.\d+\.\d+\n", cli("--version"))


def test_overview_lists_every_subcommand(cli):
    assert re.findall(r"^  (\w+) ", cli("--help"), re.MULTILINE) == SUBCOMMANDS
    assert cli.call(status=2).stderr == cli("--help")


@pytest.mark.parametrize("subcommand", SUBCOMMANDS)
def test_every_option_in_the_help_is_in_the_manual(cli, subcommand):
    text = cli(subcommand, "--help")
    assert text.startswith(f"usage: tenon {subcommand} ")
    assert text == cli("help", subcommand)
    manual = "".join(
        (Path(__file__).parents[2] / "docs/reference" / page).read_text() for page in ("command.md", "compare.md")
    )
    assert [option for option in re.findall(r"--[a-z-]+", text) if option not in manual] == []


def options_of(cli, subcommand):
    return re.findall(r"^  (?:-\w, |    )(--[a-z-]+)", cli(subcommand, "--help"), re.MULTILINE)


@pytest.mark.parametrize("subcommand", SUBCOMMANDS)
def test_the_examples_parse(cli, subcommand):
    examples = cli(subcommand, "--help").split("examples:\n")[1].splitlines()
    assert any(example.startswith(f"  tenon {subcommand}") for example in examples)
    for example in examples:
        assert cli(*shlex.split(example.split(">")[0])[1:], "--help").startswith("usage:")


@pytest.mark.parametrize("subcommand", SUBCOMMANDS)
def test_every_description_starts_in_one_column_clear_of_its_option(cli, subcommand):
    table = cli(subcommand, "--help").split("\n\n")[2]
    entry = r"  (?:-\w, |    )--[a-z-]+(?: \S+)?"
    for line in table.splitlines():
        has_description = re.fullmatch(f"(?:{entry})?  +", line[:32]) and line[32] != " "
        assert has_description or re.fullmatch(entry, line), line
        assert len(line) <= 100
    assert len(re.findall(f"(?m)^{entry}", table)) == len(options_of(cli, subcommand)) > 0


def test_the_overview_names_every_format(cli):
    for name in ("ONNX", ".pt2", "MXNet", "IR", "Keras", "TorchScript", "--trust"):
        assert name in cli("--help")


@pytest.mark.parametrize("method", ["mse", "least-error"])
def test_calibration_keeps_its_first_name(cli, method):
    assert cli("quantize", "--calibration", method, "--help").startswith("usage:")


def test_an_input_that_nothing_would_use_is_refused(cli, dense):
    assert "only TorchScript" in cli.refuses("check", cli.model(dense), "--input", "x.npy", status=2)


def test_the_man_page_has_every_option(cli):
    sections = cli("--man").replace("\\-", "-").split('.SS "tenon ')[1:]
    for subcommand, section in zip(SUBCOMMANDS, sections, strict=True):
        assert section.startswith(subcommand)
        assert re.findall(r"^\\fB\\&(--[a-z-]+)", section, re.MULTILINE) == options_of(cli, subcommand)


def test_bash_completion(cli):
    def complete(*words):
        ask = f'COMP_WORDS=(tenon "$@"); COMP_CWORD={len(words)}; _tenon; echo "${{COMPREPLY[@]}}"'
        script = cli("--completion", "bash") + ask
        return subprocess.check_output(["bash", "-c", script, "bash", *words], text=True).split()

    assert complete("c") == ["check", "compile", "compare"]
    assert complete("run", "m", "--") == options_of(cli, "run")
    assert complete("run", "--layout", "") == ["nchw", "nhwc"]
    assert complete("run", "mod") == []


@pytest.mark.skipif(not shutil.which("zsh"), reason="needs zsh")
@pytest.mark.parametrize("subcommand", SUBCOMMANDS)
def test_zsh_completion(cli, subcommand):
    start = f"_arguments() {{ print -rl -- $@ }}; words=(tenon {subcommand} -); CURRENT=3\n"
    specs = subprocess.check_output(["zsh", "-fc", start + cli("--completion", "zsh")], text=True)
    assert re.findall(r"^\*?(--[a-z-]+)\[", specs, re.MULTILINE) == options_of(cli, subcommand)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["complie", "m"], "did you mean 'compile'?"),
        (["benchmark", "m"], "did you mean 'bench'?"),
        (["frobnicate"], "'tenon --help' lists them"),
        (["run", "m", "--thraeds", "2"], "did you mean '--threads'?"),
        (["compile", "m", "-output", "f"], "did you mean '--output'?"),
        (["check", "m", "--top", "1"], "'tenon check' has no option '--top'"),
        (["check"], "needs MODEL"),
        (["doctor", "m"], "takes no 'm'"),
        (["--completion", "fish"], "bash or zsh"),
        (["run", "m", "x.npy"], "put --input before"),
        (["compile", "m"], "add -o model.so"),
        (["compile", "m", "-o"], "-o needs a value"),
        (["compile", "m", "-o", "f", "-O4"], "from 0 to 3, not '4'"),
        (["run", "m", "--threads=two"], "not 'two'"),
        (["run", "m", "--filter", "box"], "bilinear|bicubic"),
        (["run", "m", "--mean", "1,2,3,4,5"], "one for each channel"),
        (["bench", "m", "--json=1"], "takes no value"),
        (["test", ".", "--rtol", "-1"], "not negative"),
        (["check", "m", "--target", "vax"], "vax"),
    ],
)
def test_wrong_usage(cli, arguments, expected):
    assert expected in cli.refuses(*arguments, status=2)


def test_double_dash_ends_the_options(cli, dense):
    assert "input  x" in cli("check", "--", cli.model(dense, "-odd.onnx"))


def errors_on_a_terminal(cli, **settings):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": ""} | settings
    subprocess.run([cli.program, "check", "absent.onnx"], cwd=cli.folder, env=environment, stderr=theirs, check=False)
    text = os.read(ours, 4096).decode()
    os.close(ours)
    os.close(theirs)
    return text


def test_colour_is_for_terminals_that_want_it(cli):
    assert "\033[1;31merror" in errors_on_a_terminal(cli)
    assert "\033[1;31m" not in errors_on_a_terminal(cli, NO_COLOR="1")
    assert "\033" not in errors_on_a_terminal(cli, TERM="dumb")
    assert "\033" not in cli.refuses("check", "absent.onnx")


def test_a_full_standard_output_is_a_failure(cli):
    with open("/dev/full", "w") as full:
        assert subprocess.run([cli.program, "--help"], stdout=full, stderr=subprocess.DEVNULL).returncode == 1

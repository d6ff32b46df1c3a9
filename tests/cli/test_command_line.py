"""Help, the version, and mistakes on the command line."""

import re
import subprocess

import pytest
from support.program import PROGRAM


def test_every_command_has_help_with_examples(sightd):
    commands = re.findall(r"(?m)^  ([a-z]+)  ", sightd.run("--help").output)
    assert {"run", "check", "infer", "pull"} <= set(commands)
    for command in commands:
        examples = sightd.run(command, "--help").output.partition("Examples:")[2]
        assert f"sightd {command} " in examples


def test_the_program_needs_neither_openmp_nor_opencl():
    needed = subprocess.check_output(["readelf", "--dynamic", PROGRAM], text=True)
    assert "libc.so" in needed and "libgomp" not in needed and "OpenCL" not in needed


def test_the_version_is_printed(sightd):
    assert re.fullmatch(r"sightd \d+\.\d+\.\d+", sightd.run("--version").output)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "see `sightd --help`"),
        ("chekc", 'did you mean "check"?'),
        ("run", "CONFIG is required"),
        ("run a.yaml b.yaml", "b.yaml"),
        ("run a.yaml --fast", "--fast"),
        ("run gone.yaml", "cannot read gone.yaml"),
        ("run .", "cannot read ."),
        ("run a.yaml --threads 0", "--threads must be a whole number from 1 to 256"),
        ("run a.yaml --threads two", "--threads must be"),
        ("run a.yaml --precision int8", "--precision must be one of fp32, fp16"),
        ("infer model.onnx", "PICTURE is required"),
        ("pull", "NAME must be one of nanodet"),
    ],
)
def test_a_mistake_gives_status_2_and_one_message(sightd, arguments, message):
    assert message in sightd.refusal(*arguments.split())

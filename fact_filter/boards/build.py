"""From a model to a folder that is ready to be copied to a board."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from fact_data.publish import check_free, publish
from fact_filter.boards import libzmq
from fact_filter.boards.examples import make_examples
from fact_filter.boards.firmware import event_objects, runner_objects
from fact_filter.boards.generate import examples_source
from fact_filter.boards.install import install_steps, systemd_unit
from fact_filter.boards.model import compile_model
from fact_filter.boards.targets import Target
from fact_filter.boards.toolchain import compile_c, link
from fact_filter.model import Model

PROGRAM, UNIT, STEPS = "fact-filterd", "fact-filterd.service", "INSTALL.md"


def _make_program(model: Model, target: Target, folder: Path, tell: Callable[[str], None]) -> Path:
    tell("Compiling libzmq and the firmware")
    objects = [*libzmq.objects(target), *event_objects(target), *runner_objects(target)]
    tell("Compiling the model and its self-test")
    examples = folder / "built_examples.c"
    examples.write_text(examples_source(make_examples(model)))
    objects += compile_c(target, [examples], (), folder)
    objects += compile_model(model, target, folder)
    tell("Linking (a few minutes the first time for each target, then a second)")
    return link(target, objects, folder / PROGRAM, cpp=True)


def build(
    model: Model,
    target: Target,
    out: Path,
    overwrite: bool = False,
    tell: Callable[[str], None] = lambda step: None,
) -> Path:
    """Write the executable, its systemd unit and the install steps. Returns the executable."""
    if out.exists() and not out.is_dir():
        raise NotADirectoryError(f"{out} is a file; name a folder to write to")
    for name in PROGRAM, UNIT, STEPS:
        check_free(out / name, overwrite)
    with tempfile.TemporaryDirectory() as folder:
        content = _make_program(model, target, Path(folder), tell).read_bytes()
    with (
        publish(out / PROGRAM, overwrite) as program,
        publish(out / UNIT, overwrite) as unit,
        publish(out / STEPS, overwrite) as steps,
    ):
        program.write_bytes(content)
        program.chmod(0o755)
        unit.write_text(systemd_unit(target))
        steps.write_text(install_steps(model, target))
    return out / PROGRAM

"""From a forest and options to an engine."""

from treeframe import _runtime, cpu
from treeframe.engine import Engine, Struct, Walker
from treeframe.forest import Forest
from treeframe.layouts.lockstep import lockstep_tables
from treeframe.options import Options

LAYOUTS = ("lockstep",)


def build(forest: Forest, options: Options) -> tuple[Engine, Options]:
    instruction_set = cpu.instruction_sets()[0]
    shared, nodes = lockstep_tables(forest, options)
    walker = Walker(_runtime.addresses(instruction_set)["walk_lockstep"], Struct(nodes))
    return Engine(instruction_set, shared, walker), options

"""From a forest and options to an engine, through the cache."""

from treeframe import auto, cache, targets, toolchain
from treeframe.engine import Engine, parts_of
from treeframe.forest import Forest
from treeframe.layouts.plan import make_plan
from treeframe.options import Options


def build(forest: Forest, options: Options) -> Engine:
    target = targets.host()
    generated = options.layout in targets.GENERATED_LAYOUTS
    compiler = toolchain.compiler_identity() if generated else None

    def make() -> cache.Arrays:
        if options.layout == "auto":
            return auto.fastest(forest, options, target)
        return parts_of(make_plan(forest, options, target))

    ingredients = (forest.digest, options, target, targets.cpu_name(), compiler)
    return Engine(cache.cached(ingredients, make))

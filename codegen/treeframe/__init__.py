"""Compile scikit-learn's trees and forests to fast, exact native code."""

from treeframe.build import LAYOUTS
from treeframe.compiled import CompiledForest, compile, load, profile
from treeframe.forest import Forest
from treeframe.options import Options

__all__ = ["LAYOUTS", "CompiledForest", "Forest", "Options", "compile", "load", "profile"]

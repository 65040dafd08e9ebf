"""Runs in PyTorch's environment, and lends it Thrindex and the packages that Thrindex needs."""

import importlib
import sys


def run(paths, module, function):
    sys.path += paths
    return getattr(importlib.import_module(module), function)()

"""Pictures of networks, runs, training and sweeps. matplotlib is imported when a figure is first made."""

from thrindex.plot.sweep import plot_sweep
from thrindex.plot.training import plot_training

__all__ = ["plot_sweep", "plot_training"]

"""Score or train a model at many settings, in other processes or on a cluster."""

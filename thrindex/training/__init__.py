"""Training: from `learn(...)` and labelled data to a sealed model."""

"""What Python adds to the `tenon` command: the model files that only their framework can read."""

"""The tools that compile and run a model themselves: compare, explain, quantize and tune."""

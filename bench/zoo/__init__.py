"""The networks that the benchmarks run: trained models, and architectures with random weights."""

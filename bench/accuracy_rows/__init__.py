"""The rows of accuracy.py."""

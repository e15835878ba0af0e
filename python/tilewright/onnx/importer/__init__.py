"""Reads an ONNX model into a network file and its weights.

The command-line tool carries a copy of this package, so it imports itself by relative names, and needs
only `onnx` and NumPy.
"""

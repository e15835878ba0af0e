"""Reads an ONNX model into a network file and its weights.

The command-line tool carries a copy of this package, so it imports only `onnx` and NumPy, and itself by
relative names.
"""

"""Policies as ONNX files, checked against the policy and against Unity's rules."""

"""The run folder, checkpoints and ONNX files."""

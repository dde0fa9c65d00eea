"""What a model's answer is worth: true probabilities, and whether it knows the word at all.

Only `run` imports torch, so that an ONNX file predicts without it.
"""

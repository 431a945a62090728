"""Classifiers that model where each class lies: by its centre, as a normal or by kernels."""

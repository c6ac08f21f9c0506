"""Compile scikit-learn forests to C."""

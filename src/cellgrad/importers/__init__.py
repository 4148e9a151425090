"""Other libraries' trained models, each as a NumPy function of one case."""

"""Users' tables, MNIST, Keras files and the published numbers."""

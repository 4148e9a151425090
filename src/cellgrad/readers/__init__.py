"""Users' tables, MNIST, network files and the published numbers."""

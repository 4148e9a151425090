"""`backprop`: one training step of a network of the user's own, worked out."""

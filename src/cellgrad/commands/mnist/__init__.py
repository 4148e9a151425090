"""`mnist`: the published experiments and a convolutional one."""

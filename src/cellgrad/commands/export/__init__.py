"""`export`: a trained model as a prediction sheet."""

"""Train and score the models that rank joins."""

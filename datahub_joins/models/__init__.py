"""The shipped models, and the code that loads and evaluates them."""

"""The unary calls of `Client`, as a class for each subject."""

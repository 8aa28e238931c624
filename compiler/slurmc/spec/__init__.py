"""The spec front end: validate each file, merge them, and lower the result to the IR."""

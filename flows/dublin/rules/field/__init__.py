"""The field rules: the paper's fluents, made right about a real city."""

"""The traffic rules: the paper's, the field rules, and a user's own."""

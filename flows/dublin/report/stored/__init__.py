"""What a run keeps for its page, and reading that back."""

"""`liffey init` and `liffey check`: from a user's files to settings that read them rightly."""

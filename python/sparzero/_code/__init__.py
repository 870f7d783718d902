"""Where a user's code is, and how another process gets it."""

"""Where each system keeps a user's programs, and how it learns of one."""

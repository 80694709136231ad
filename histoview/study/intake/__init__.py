"""Taking in a lab's files: `init`, and the steps that need no study."""

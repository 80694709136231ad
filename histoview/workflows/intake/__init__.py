"""Making and updating studies, and looking at or converting their inputs."""

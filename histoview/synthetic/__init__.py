"""Made-up slides, for the demo, the sample data, tests, and quantising an encoder."""

"""The Train tab: ordering a model, watching it learn, and the study's models."""

"""What every kind of model offers the steps, the types that pass between them, and the registry of kinds."""

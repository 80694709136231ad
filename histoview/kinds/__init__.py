"""The built-in kinds of model. Each joins its method, its steps and its report to the one interface."""

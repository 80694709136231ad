"""View whole-slide images, train models on them, and review what the models find.

The names here are the Python API. Each is imported on first use; `__init__.pyi` lists them.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

"""Making splits, and checking them for leaks. `docs/splits.md` is the guide.

make_split("dataset", SplitOptions(ratios=(8, 2)))
assert not validate("dataset").leaks
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

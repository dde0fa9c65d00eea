"""Word-level lip reading data: from recordings to shards of mouth crops.

    import lipdata

    lipdata.prepare_dataset("recordings", "dataset")
    for clip in lipdata.open("dataset"):
        print(clip.label, clip.frames.shape)

`__init__.pyi` lists the names. Each loads at first use, so reading a dataset does not load the
decoder or the face models.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

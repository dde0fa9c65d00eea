"""Example manifests. They ship in the wheel as `lipdata.manifests`."""

"""Python packages, as both ends name them."""

#: A path with one of these folders in it belongs to an installed package.
INSTALLED = frozenset({"site-packages", "dist-packages"})


def package_of(module: str) -> str:
    return module.partition(".")[0]

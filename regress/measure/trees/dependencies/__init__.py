"""Each side runs with the versions of third-party packages that its own commit asks for."""

"""The GitHub Action's entry point."""

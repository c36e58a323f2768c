"""PyTorch HUD v3 records."""

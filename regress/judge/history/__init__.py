"""What many jobs show together: steps, creep, and what is slow or broken now."""

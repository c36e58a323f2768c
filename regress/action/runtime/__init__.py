"""What the runner gives a step, and how the step answers."""

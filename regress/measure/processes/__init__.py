"""The child processes of a job, and the machine that they run on."""

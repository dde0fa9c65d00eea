"""The networks: a stem over time, a trunk on each frame, and a back end over the sequence."""

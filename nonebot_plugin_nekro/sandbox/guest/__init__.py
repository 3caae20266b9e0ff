"""What runs inside a jail. It imports the standard library and nothing else.

A backend starts `supervisor.main` as PID 1 and connects its stdin and stdout to the host.
"""

"""From a run's settings and lists to the commands that they call for.

Each method returns the path of an output, after adding the command that makes it and those that this one needs.
A command gets only the settings that bear on it. So systems whose chains begin alike ask for the same commands,
and share their outputs, under the first one's name.
"""

"""What both the plugin and the loader in users' packages use: versions, file states and remedies.

These modules are copied beside the loader, so they import only each other, the standard library
and, inside functions, TensorFlow.
"""

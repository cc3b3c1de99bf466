"""compat=True: headers that let sources for older TensorFlow compile, and hints for the rest."""

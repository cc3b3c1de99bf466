"""Stage 5: check a linked library and list what it registers."""

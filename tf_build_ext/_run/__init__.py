"""Stage 4: run the steps that are out of date, in a locked folder of the cache."""

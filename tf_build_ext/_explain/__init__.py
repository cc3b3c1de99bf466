"""Turn what a failed program printed into a cause and a remedy. It is imported only on failure."""

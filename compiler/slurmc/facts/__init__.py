"""What a job will really do, as far as that can be known before it runs."""

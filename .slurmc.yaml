# These hold compiled scripts, and jobs that are faulty on purpose.
exclude: [golden, tests]

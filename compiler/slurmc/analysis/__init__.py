"""Works out what a spec or a script will really do."""

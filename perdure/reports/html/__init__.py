"""The HTML form: one file that works offline, of a bounded size whatever the size of the run."""

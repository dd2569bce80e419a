"""One module for each page. Each has `show(visit)`, which answers both GET and POST."""

"""Run the notebooks and render the book."""

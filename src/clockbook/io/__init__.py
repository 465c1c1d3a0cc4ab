"""Files in, labelled tables out: the only code that knows file formats."""

"""Files: the stored formats, the readers of recordings and tables, and the atomic writer."""

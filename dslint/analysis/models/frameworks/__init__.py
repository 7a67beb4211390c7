"""The roles of other libraries, one file each."""

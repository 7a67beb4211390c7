"""The rules: one folder for each family of codes, and one file for each rule."""

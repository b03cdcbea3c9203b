"""One module for each benchmark, found by its name.

A module's docstring is its title and then its method, and both are printed. Its
`run(lab: Lab) -> list[Row]` does the measuring.
"""

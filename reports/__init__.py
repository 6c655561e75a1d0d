"""Turns result records into what people and programs read. Nothing here samples or solves.

content/    the sentences and tables of a report, as plain text
figures/    its charts, as data, and their drawing as SVG
formats/    HTML, Markdown, the terminal, Matplotlib, JSON, CSV and JUnit
templates/  the pages, style and script of the HTML
files.py    the report folder, in which no file of the user's is replaced
seal.py     the checksums that show whether a report has been edited
"""

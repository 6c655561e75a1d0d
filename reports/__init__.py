"""Result records as HTML, Markdown, CSV, JUnit, figures and terminal tables. Nothing here samples."""

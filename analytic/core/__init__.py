"""The basic types of the package: variables, data rows, domains, model fields, expressions, size limits and errors."""

"""Self-contained HTML pages. Jinja escapes every name, and the pages may load nothing from elsewhere."""

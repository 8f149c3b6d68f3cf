"""The results as JSON, as Markdown and as a chart."""

"""Go's text/template, compiled to sandboxed Jinja2. What it cannot do as Go does, it refuses."""

"""The API: models, manifest loading, template defaults and rules, generated schemas."""

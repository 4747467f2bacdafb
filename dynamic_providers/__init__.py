"""Pulumi adapters over `cluster`. State names these modules and their provider classes: never move them."""

"""A typed, immutable tree that knows no source language and no target."""

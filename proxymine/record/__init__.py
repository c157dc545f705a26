"""findings.json: its types, the settings that it stores, and how it is written and read."""

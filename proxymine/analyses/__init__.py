"""Further analyses, built on the audit. Each is one folder, with its own run and its own report sections."""

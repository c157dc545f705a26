"""Further analyses. Each is one folder, with its own options, results, run and report sections."""

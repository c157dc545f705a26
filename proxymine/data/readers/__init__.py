"""One reader for each format. Each gives columns of cells, and types nothing."""

"""What any program needs: safe writing, progress, optional libraries and compiled kernels."""

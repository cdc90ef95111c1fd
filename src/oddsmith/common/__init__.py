"""What every layer shares: errors, atomic writes, threads, and how values are compared."""

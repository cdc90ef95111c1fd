"""What people read: summaries of runs, charts and pages."""

"""What runs beside the reviews: reloads, the audit, reports, restores and certificates."""

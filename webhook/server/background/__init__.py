"""What runs beside the reviews: reloads, the audit, Events and certificates."""

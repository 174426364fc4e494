"""The routes, gunicorn, and the limits on peers and bodies."""

"""The webhook process: Flask on gunicorn, metrics and background loops."""

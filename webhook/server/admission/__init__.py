"""From an AdmissionReview to its answer."""

"""Small helpers that know nothing of stages or stores."""

"""Evidence in, verdict and reason out."""

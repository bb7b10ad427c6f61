"""Plans become explicit functions (`launcher`, `kernels`), which thin emitters then write out."""

"""The learner and its kernels: arrays in, arrays out."""

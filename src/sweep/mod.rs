//! A grid of settings and seeds.

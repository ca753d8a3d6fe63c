"""A Bayesian causal forest (Hahn, Murray and Carvalho, 2020) with linear terms beside its trees."""

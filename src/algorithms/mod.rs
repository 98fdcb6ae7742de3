//! One file for each algorithm: check the arguments, pick a policy, launch.

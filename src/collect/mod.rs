//! Runs each test in its own process, and gathers its verdict and coverage.

pub mod demo;
mod gcov;

//! Tests of the whole program, in one binary so that libtorch is linked once.

mod bad_input;
mod evaluation;
mod fixture;
mod formats;
mod frameworks;
mod labels;
mod learning;
mod ranking;
mod running;
mod screens;
mod stored;
mod terminal;

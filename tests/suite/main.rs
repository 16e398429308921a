//! Tests of the whole program, in one binary so that libtorch is linked once.

mod bad_input;
mod damage;
mod evaluation;
mod experiments;
mod fixture;
mod formats;
mod frameworks;
mod labels;
mod learning;
mod ranking;
mod record;
mod reports;
mod running;
mod safety;
mod screens;
mod stored;
mod teams;
mod terminal;

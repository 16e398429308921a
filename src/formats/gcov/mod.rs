//! Coverage in gcov's formats: the compiler's `.gcno` notes and `.gcda` counters, and the JSON that `gcov` prints.
//!
//! Notes describe each function's flow graph. They are parsed once into an [`Object`], which then turns any number of
//! tests' counters into line counts that agree with `gcov`, or for Clang with `llvm-cov gcov`.

mod flow;
pub mod json;
mod notes;
mod object;
mod words;

pub use notes::Notes;
pub use object::{Exits, Object};
pub use words::{CutOff, Header, UnknownVersion, is_data, is_notes};

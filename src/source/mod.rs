//! What the source tree knows: methods and statements from tree-sitter, and history from git.

pub mod body;
pub mod edits;
pub mod git;
mod memo;
pub mod names;
pub mod syntax;
mod test_code;

pub use syntax::{Definition, Outline, is_c_or_cpp};
pub use test_code::{is_system_file, is_test_code, is_test_file};

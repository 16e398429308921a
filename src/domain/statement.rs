//! What a source line does.

use serde::{Deserialize, Serialize};

/// Stored runs and LEGATO's embeddings refer to these by position: add new kinds at the end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum StatementKind {
    /// No source, or a line that starts no statement.
    #[default]
    Other,
    Signature,
    Declaration,
    Assignment,
    Call,
    Expression,
    If,
    Loop,
    Switch,
    Case,
    Return,
    Jump,
    Throw,
}

impl StatementKind {
    pub const COUNT: usize = Self::Throw as usize + 1;
}

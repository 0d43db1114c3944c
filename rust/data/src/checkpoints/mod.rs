//! TensorFlow's checkpoints: an index, which is a LevelDB [`table`], and files of tensors.

mod stored;
pub mod table;

use std::fmt;

pub use stored::{Stored, TensorCheck};

/// What is wrong with a checkpoint. The caller knows the file and the tensor, and names them.
#[derive(Debug, PartialEq, Eq)]
pub struct Damage(String);

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

fn damage<T>(reason: impl Into<String>) -> Result<T, Damage> {
    Err(Damage(reason.into()))
}

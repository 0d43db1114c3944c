//! What every other module needs of the interpreter. It knows nothing of the message classes.

pub mod errors;
pub mod gil;
pub mod statics;

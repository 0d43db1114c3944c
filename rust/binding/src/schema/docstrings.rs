//! The docstrings of message classes and their fields. The stubs repeat the written ones.

use tfproto_core::{Field, MessageType};

/// A line for each full name: the name, a space, and the text.
const WRITTEN: &str = include_str!("docstrings.txt");

fn written(full_name: &str) -> Option<String> {
    WRITTEN
        .lines()
        .find_map(|line| line.strip_prefix(full_name)?.strip_prefix(' '))
        .map(String::from)
}

pub fn of_message(ty: &MessageType) -> String {
    written(ty.full_name).unwrap_or_else(|| format!("The message `{}`.", ty.full_name))
}

pub fn of_field(field: &Field) -> String {
    written(&field.full_name).unwrap_or_default()
}

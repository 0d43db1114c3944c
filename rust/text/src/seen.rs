//! Refuses a field that is given twice.

use tfproto_core::Field;

use crate::Result;
use crate::cursor::Cursor;

/// The fields that one message has been given so far.
#[derive(Default)]
pub struct Seen {
    /// Two bits for each index: one for the field there, and one for the oneof.
    first: u64,
    rest: Option<foldhash::HashSet<usize>>,
}

impl Seen {
    #[inline]
    pub fn has(&self, field: &Field) -> bool {
        self.get(2 * field.index)
    }

    #[inline]
    pub fn add(&mut self, field: &Field) {
        self.set(2 * field.index);
    }

    /// Fails if `field`, whose name is at `start`, has come before.
    #[inline]
    pub fn refuse_repeat(&self, field: &Field, cursor: &Cursor, start: usize) -> Result<()> {
        if self.has(field) {
            return cursor.fail_at(start, format_args!("{} is given twice", field.full_name));
        }
        Ok(())
    }

    /// Takes the oneof that `field` is in, and fails if another member has it.
    #[inline]
    pub fn claim_oneof(&mut self, field: &Field, cursor: &Cursor, start: usize) -> Result<()> {
        let Some(index) = field.oneof else { return Ok(()) };
        if self.get(2 * index + 1) {
            let (name, oneof) = (&field.full_name, field.owner.oneofs()[index].name);
            let reason = format_args!("{name} is the second member given of the oneof {oneof:?}");
            return cursor.fail_at(start, reason);
        }
        self.set(2 * index + 1);
        Ok(())
    }

    #[inline(always)]
    fn get(&self, bit: usize) -> bool {
        match bit {
            ..64 => self.first >> bit & 1 != 0,
            _ => self.rest.as_ref().is_some_and(|rest| rest.contains(&bit)),
        }
    }

    #[inline(always)]
    fn set(&mut self, bit: usize) {
        match bit {
            ..64 => self.first |= 1 << bit,
            _ => _ = self.rest.get_or_insert_default().insert(bit),
        }
    }
}

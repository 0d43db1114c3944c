//! Tells records of another type from those of a newer schema.
//!
//! Protobuf keeps what it cannot place as unknown fields, so most messages parse as most types. A
//! newer schema adds field numbers, but keeps each old number's wire type. So a *clash*, a known
//! number with another wire type, is evidence of another type, and an unknown number alone is not.

use tfproto_core::wire::{WireRecords, WireType};
use tfproto_core::{Field, MessageType, Shape};

use crate::{Batch, Cause, Result};

/// The wire types that a field's values may have.
#[derive(Clone, Copy)]
pub(crate) struct Wires(u8);

impl Wires {
    /// Those of a number that no field has.
    pub const ANY: Self = Self(u8::MAX);

    pub fn of(field: &Field) -> Self {
        let can_pack = matches!(field.shape, Shape::Repeated) && field.kind.is_number();
        Self(1 << field.wire as u8 | u8::from(can_pack) << WireType::LengthDelimited as u8)
    }

    #[inline(always)]
    pub fn has(self, wire: WireType) -> bool {
        self.0 & 1 << wire as u8 != 0
    }
}

/// Refuses a checked record that has a clash, if most of its fields are not those of `ty`.
#[cold]
pub(crate) fn refuse_foreign(ty: &'static MessageType, batch: &Batch, row: usize) -> Result<()> {
    let (mut own, mut other, mut clash, mut last) = (0usize, 0usize, None, None);
    for (number, payload) in WireRecords(batch.records[row]) {
        let wire = payload.wire_type();
        // A long list is one field.
        if last.replace((number, wire)) == Some((number, wire)) {
            continue;
        }
        match ty.field(number) {
            Some(field) if Wires::of(field).has(wire) => own += 1,
            field => (other, clash) = (other + 1, clash.or(field)),
        }
    }
    let Some(field) = clash.filter(|_| other > own) else { return Ok(()) };
    Err(batch.place(row).error(Cause::Unfit(format!(
        "its field {} is not encoded as {} is, and most of its fields do not fit, so the record \
         is of another type",
        field.number, field.full_name
    ))))
}

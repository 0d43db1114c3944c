//! What the check has to do for each key of a type, as flat tables.

use std::sync::OnceLock;

use crate::wire::WireType;
use crate::{Field, Kind, MessageType, Shape};

/// Keys of fields with smaller numbers fit in one byte.
const SHORT_NUMBERS: usize = 16;

pub(crate) struct Plan {
    actions: [Action; 256],
    children: [OnceLock<&'static Plan>; SHORT_NUMBERS],
    pub(super) ty: &'static MessageType,
}

/// What the first byte of a key calls for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Action {
    Varint,
    Text,
    Message,
    /// A length, then bytes that may be anything.
    Opaque,
    Other,
}

/// What a length-delimited value must be.
pub(super) enum Step {
    Child(&'static Plan),
    Text,
    Varints,
    /// Whole values of this many bytes, a power of two.
    Fixed(u8),
    Opaque,
}

impl Plan {
    #[inline]
    pub(super) fn of(ty: &'static MessageType) -> &'static Self {
        ty.plan.get_or_init(|| {
            let mut actions = [Action::Other; 256];
            for number in 1..SHORT_NUMBERS {
                actions[number << 3 | WireType::Varint as usize] = Action::Varint;
                actions[number << 3 | WireType::LengthDelimited as usize] =
                    match ty.field(number as u32) {
                        Some(field) if is_child(field) => Action::Message,
                        field => match leaf_step(field) {
                            Step::Text => Action::Text,
                            Step::Opaque => Action::Opaque,
                            _ => Action::Other,
                        },
                    };
            }
            Box::leak(Box::new(Self { actions, children: Default::default(), ty }))
        })
    }

    #[inline(always)]
    pub(super) fn action(&self, key: u8) -> Action {
        self.actions[usize::from(key)]
    }

    /// The plan below a key whose action is [`Action::Message`].
    #[inline(always)]
    pub(super) fn child(&'static self, key: u8) -> &'static Self {
        let number = usize::from(key >> 3) % SHORT_NUMBERS;
        self.children[number].get_or_init(|| {
            self.ty.field(number as u32).and_then(|f| f.kind.message()).map_or(self, Self::of)
        })
    }

    #[inline(always)]
    pub(super) fn delimited(&'static self, number: u32) -> Step {
        let key = (number << 3) as u8 | WireType::LengthDelimited as u8;
        if number < SHORT_NUMBERS as u32 && self.action(key) == Action::Message {
            return Step::Child(self.child(key));
        }
        match self.ty.field(number) {
            Some(field @ Field { kind: Kind::Message(ty), .. }) if is_child(field) => {
                Step::Child(Self::of(ty))
            }
            field => leaf_step(field),
        }
    }
}

fn is_child(field: &Field) -> bool {
    field.kind.message().is_some() && !field.is_group()
}

/// A field that is unknown, or has another wire type, may hold anything.
#[inline]
fn leaf_step(field: Option<&Field>) -> Step {
    match field {
        Some(field) if field.strict_utf8 => Step::Text,
        Some(Field { shape: Shape::Repeated, wire, .. }) => match wire {
            WireType::Varint => Step::Varints,
            WireType::ThirtyTwoBit => Step::Fixed(4),
            WireType::SixtyFourBit => Step::Fixed(8),
            _ => Step::Opaque,
        },
        _ => Step::Opaque,
    }
}

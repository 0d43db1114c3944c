//! What the check has to do for each key of a type, as flat tables.

use crate::OnceRef;

use crate::wire::WireType;
use crate::{Field, Kind, MessageType, Shape};

/// Keys of fields with smaller numbers fit in one byte.
const SHORT_NUMBERS: usize = 16;

pub(crate) struct Plan {
    actions: [Action; 256],
    children: [OnceRef<'static, Plan>; SHORT_NUMBERS],
    pub(super) ty: &'static MessageType,
}

/// What the first byte of a key calls for.
///
/// It is a set of bits and not an enum, so that tests on it stay branches: a jump table is slower.
#[derive(Clone, Copy)]
pub(super) struct Action(u8);

impl Action {
    const OTHER: Self = Self(0);
    pub(super) const VARINT: Self = Self(1);
    pub(super) const MESSAGE: Self = Self(2);
    pub(super) const TEXT: Self = Self(4);
    /// A length, then bytes that may be anything.
    pub(super) const OPAQUE: Self = Self(8);
    pub(super) const VARINTS: Self = Self(16);
    const FIXED32: Self = Self(32);
    const FIXED64: Self = Self(64);

    /// The size of a fixed-width value, or else zero.
    #[inline(always)]
    pub(super) fn width(self) -> usize {
        usize::from(self.0 & (Self::FIXED32.0 | Self::FIXED64.0)) / 8
    }

    #[inline(always)]
    pub(super) fn is(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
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
            let mut actions = [Action::OTHER; 256];
            for number in 1..SHORT_NUMBERS {
                actions[number << 3 | WireType::Varint as usize] = Action::VARINT;
                actions[number << 3 | WireType::ThirtyTwoBit as usize] = Action::FIXED32;
                actions[number << 3 | WireType::SixtyFourBit as usize] = Action::FIXED64;
                actions[number << 3 | WireType::LengthDelimited as usize] =
                    match ty.field(number as u32) {
                        Some(field) if is_child(field) => Action::MESSAGE,
                        field => match leaf_step(field) {
                            Step::Text => Action::TEXT,
                            Step::Opaque => Action::OPAQUE,
                            Step::Varints => Action::VARINTS,
                            _ => Action::OTHER,
                        },
                    };
            }
            Self { actions, children: Default::default(), ty }
        })
    }

    #[inline(always)]
    pub(super) fn action(&self, key: u8) -> Action {
        self.actions[usize::from(key)]
    }

    /// The plan below a key whose action is [`Action::MESSAGE`].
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
        if number < SHORT_NUMBERS as u32 && self.action(key).is(Action::MESSAGE) {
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
